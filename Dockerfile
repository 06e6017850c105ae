# For a GPU:        docker build -t ilfb .
# For a processor:  docker build -t ilfb:cpu --build-arg TORCH=cpu .
ARG BASE=python:3.12-slim
FROM $BASE

# cuda takes PyPI's torch, which brings its own CUDA libraries. Any other value names one of
# PyTorch's own builds: cpu, or one such as cu126 for an older driver.
ARG TORCH=cuda
RUN python -m venv /opt/ilfb \
    && if [ "$TORCH" != cuda ]; then index="--index-url=https://download.pytorch.org/whl/$TORCH"; fi \
    && /opt/ilfb/bin/pip install --no-cache-dir ${index:+"$index"} "torch>=2.11" "torchvision>=0.26"

COPY pyproject.toml README.md /src/
COPY cleanlab_lite /src/cleanlab_lite
COPY cli /src/cli
COPY sample_data /src/sample_data
RUN /opt/ilfb/bin/pip install --no-cache-dir /src

# Any user id can read the weights and write the rest. torch asks for a user name, and an id that
# is not in /etc/passwd has none.
ENV PATH=/opt/ilfb/bin:$PATH HF_HOME=/opt/models ILFB_CACHE=/cache HOME=/tmp USER=ilfb
RUN pinned="$(python -c 'from cleanlab_lite.vision.dinov2 import HUB_ID; print(HUB_ID)')" \
    && hf download "${pinned%@*}" --revision "${pinned#*@}" config.json model.safetensors \
    && pinned="$(python -c 'from cleanlab_lite.vision.clip import HUB_ID; print(HUB_ID)')" \
    && hf download "${pinned%@*}" --revision "${pinned#*@}" \
        open_clip_config.json open_clip_model.safetensors tokenizer.json \
    && mkdir /cache /out \
    && chmod -R a+rwX /opt/models /cache /out

USER 1000
WORKDIR /out
ENTRYPOINT ["ilfb"]
CMD ["--help"]
