"""The commands that run a model. Each argument is the option of the same name."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cleanlab_lite import settings
from cleanlab_lite.commands.gan import run_gan
from cleanlab_lite.commands.scan import run_scan
from cleanlab_lite.commands.train import run_train
from cleanlab_lite.data.in_memory import as_file, as_source
from cleanlab_lite.pipeline.run import Result, Run
from cleanlab_lite.settings import AnyPath, ModelConfig, SelectionConfig, Source, as_path, as_paths

Paths = AnyPath | Sequence[AnyPath] | None
Data = AnyPath | Any
Values = AnyPath | Any | None


def scan(
    data: Data,
    out: AnyPath = settings.SCAN_OUT,
    *,
    decisions: Paths = None,
    image_column: str | None = None,
    label_column: str | Sequence[str] | None = None,
    annotator_column: str | None = None,
    multi_label: bool | None = None,
    split_column: str | None = None,
    group_column: str | None = None,
    image_root: AnyPath | None = None,
    backbone: str = ModelConfig.backbone,
    image_size: int | None = None,
    pretrained: bool = ModelConfig.pretrained,
    text_model: str = ModelConfig.text_model,
    class_names: AnyPath | None = None,
    embeddings: Values = None,
    pred_probs: Values = None,
    tune: settings.Tune | None = None,
    epochs: int | None = None,
    lr: float | None = None,
    batch_size: int | None = None,
    method: settings.Method | None = None,
    keep: float | None = None,
    rounds: int | None = None,
    folds: int | None = None,
    threshold: float | None = None,
    device: str = ModelConfig.device,
    precision: settings.Precision = ModelConfig.precision,
    seed: int = SelectionConfig.seed,
) -> Result:
    """Find wrong labels, copies and poor images in a labelled set, as `ilfb scan` does.

    Parameters
    ----------
    data : path, DataFrame, Table, Dataset, DatasetDict or ImageFolder
        Anything that the command takes. Data in memory is saved in `out`, for review and export.
    out : path
        The folder to write.
    decisions : path or list of paths, optional
        A reviewer's decisions, which are taken as known truths. A later file wins.
    image_column, label_column, split_column, group_column : str, optional
        A manifest's columns, where they cannot be guessed. Rows of one group share a fold.
    annotator_column, multi_label
        Who gave each label, if a row is one vote; `label_column` may instead list a column for
        each annotator. And whether labels are lists of tags, where that is in doubt.
    image_root : path, optional
        Where a manifest's paths start, if not at its own folder.
    backbone, image_size, pretrained, device
        The network, its input size in pixels, whether it loads weights, and where it runs.
    text_model, class_names
        The CLIP model that reads the class names, or "none". And a CSV of `label,name`, which
        gives words for labels such as 3.
    precision : "auto" or "float32"
        "auto" takes the quickest engine, such as int8 on a CPU.
    embeddings, pred_probs : path or array, optional
        Features (n_samples, n_features), or out-of-sample probabilities (n_samples, n_classes)
        with the classes in sorted order, in place of the backbone.
    tune, epochs, lr, batch_size
        "head" fits linear probes on frozen features. "full" trains the whole network.
    method, keep, rounds, seed
        "rlvi" infers the noise rate. "ilfb" keeps the share `keep` that has the lowest loss.
    folds, threshold
        The number of cross-validation folds, and the inlier probability below which to flag.

    Returns
    -------
    Result
        `to_pandas()` is the report, with one row for each sample.
    """
    columns = (image_column, label_column, split_column, group_column)
    source = _source(data, out, columns, image_root, annotator_column, multi_label)
    fitting = (tune, epochs, lr, batch_size, device)
    own = as_file(embeddings, Path(out), "embeddings"), as_file(pred_probs, Path(out), "pred_probs")
    model = ModelConfig(
        backbone,
        pretrained,
        image_size,
        *fitting,
        *own,
        precision,
        text_model,
        as_path(class_names),
    )
    selection = SelectionConfig(method, keep, rounds, folds, threshold, seed)
    return run_scan(Run(source, Path(out), model, selection), as_paths(decisions))


def train(
    data: Data,
    out: AnyPath = settings.TRAIN_OUT,
    *,
    report: AnyPath | Result | None = None,
    decisions: Paths = None,
    on_suspect: settings.OnSuspect = settings.CleaningConfig.on_suspect,
    drop: Sequence[str] | None = None,
    keep_issue: Sequence[str] | None = None,
    eval: AnyPath | None = None,
    eval_label_column: str | None = None,
    compare: bool = settings.EvalConfig.compare,
    image_column: str | None = None,
    label_column: str | Sequence[str] | None = None,
    annotator_column: str | None = None,
    multi_label: bool | None = None,
    split_column: str | None = None,
    group_column: str | None = None,
    image_root: AnyPath | None = None,
    backbone: str = ModelConfig.backbone,
    image_size: int | None = None,
    pretrained: bool = ModelConfig.pretrained,
    text_model: str = ModelConfig.text_model,
    class_names: AnyPath | None = None,
    tune: settings.Tune | None = None,
    epochs: int | None = None,
    lr: float | None = None,
    batch_size: int | None = None,
    method: settings.Method | None = None,
    keep: float | None = None,
    rounds: int | None = None,
    threshold: float | None = None,
    device: str = ModelConfig.device,
    precision: settings.Precision = ModelConfig.precision,
    seed: int = SelectionConfig.seed,
) -> Result:
    """Train a classifier on the cleaned set and save it as a timm model, as `ilfb train` does.

    Parameters
    ----------
    data : path, DataFrame, Table, Dataset, DatasetDict or ImageFolder
        Anything that the command takes. Data in memory is saved in `out`, for review and export.
    out : path
        The folder to write.
    report, decisions : path, optional
        An earlier scan to clean by, and a reviewer's decisions, which override it.
    on_suspect, threshold
        What to do with a suspect, and the inlier probability below which a row is one.
    drop, keep_issue : list of str, optional
        Issue kinds, such as "blurry" or "duplicate", whose default action is overridden.
    eval, eval_label_column, compare
        A set to measure accuracy on, and whether to train on the uncleaned data as well.
    image_column, label_column, split_column, group_column : str, optional
        A manifest's columns, where they cannot be guessed. Rows of one group share a fold.
    annotator_column, multi_label
        Who gave each label, if a row is one vote; `label_column` may instead list a column for
        each annotator. And whether labels are lists of tags, where that is in doubt.
    image_root : path, optional
        Where a manifest's paths start, if not at its own folder.
    backbone, image_size, pretrained, device
        The network, its input size in pixels, whether it loads weights, and where it runs.
    text_model, class_names
        The CLIP model that reads the class names, or "none". And a CSV of `label,name`, which
        gives words for labels such as 3.
    precision : "auto" or "float32"
        "auto" takes the quickest engine, such as int8 on a CPU.
    tune, epochs, lr, batch_size
        "head" fits linear probes on frozen features. "full" trains the whole network.
    method, keep, rounds, seed
        "rlvi" infers the noise rate. "ilfb" keeps the share `keep` that has the lowest loss.

    Returns
    -------
    Result
        `to_pandas()` has one row for each sample, with its `trained_as` label and `weight`.
    """
    columns = (image_column, label_column, split_column, group_column)
    source = _source(data, out, columns, image_root, annotator_column, multi_label)
    fitting = (tune, epochs, lr, batch_size, device)
    model = ModelConfig(
        backbone,
        pretrained,
        image_size,
        *fitting,
        precision=precision,
        text_model=text_model,
        class_names=as_path(class_names),
    )
    selection = SelectionConfig(method, keep, rounds, threshold=threshold, seed=seed)
    cleaning = settings.CleaningConfig(on_suspect, as_paths(decisions), drop, keep_issue)
    evaluation = settings.EvalConfig(as_path(eval), eval_label_column, compare)
    return run_train(
        Run(source, Path(out), model, selection),
        as_path(report.out if isinstance(report, Result) else report),
        cleaning,
        evaluation,
    )


def filter_corpus(
    data: Data,
    out: AnyPath = settings.GAN_OUT,
    *,
    scorer: settings.Scorer = settings.CorpusConfig.scorer,
    decisions: Paths = None,
    like: AnyPath | None = None,
    steps: int | None = None,
    image_column: str | None = None,
    label_column: str | None = None,
    split_column: str | None = None,
    group_column: str | None = None,
    image_root: AnyPath | None = None,
    backbone: str = ModelConfig.backbone,
    image_size: int | None = None,
    pretrained: bool = ModelConfig.pretrained,
    embeddings: Values = None,
    method: settings.Method | None = None,
    keep: float | None = None,
    rounds: int | None = None,
    device: str = ModelConfig.device,
    precision: settings.Precision = ModelConfig.precision,
    seed: int = SelectionConfig.seed,
) -> Result:
    """Say what to keep of an unlabeled corpus, as `ilfb filter` does.

    Parameters
    ----------
    data : path, DataFrame, Table, Dataset, DatasetDict or ImageFolder
        Anything that the command takes. Data in memory is saved in `out`, for review and export.
    out : path
        The folder to write.
    scorer, steps
        "features" fits a density. "discriminator" trains a DCGAN for `steps` updates a round.
    decisions : path or list of paths, optional
        A reviewer's decisions, which are taken as known truths. A later file wins.
    like : path, optional
        A few images that are known to be wanted.
    image_column, label_column, split_column, group_column : str, optional
        A manifest's columns, where they cannot be guessed. Rows of one group share a fold.
    image_root : path, optional
        Where a manifest's paths start, if not at its own folder.
    backbone, image_size, pretrained, device
        The network, its input size in pixels, whether it loads weights, and where it runs.
    precision : "auto" or "float32"
        "auto" takes the quickest engine, such as int8 on a CPU.
    embeddings : path or array, optional
        Features of shape (n_samples, n_features), in place of the backbone.
    method, keep, rounds, seed
        "rlvi" infers the noise rate. "ilfb" keeps the share `keep` that has the lowest loss.

    Returns
    -------
    Result
        `to_pandas()` is the report, with one row for each image. `selected` marks those to keep.
    """
    columns = (image_column, label_column, split_column, group_column)
    source = _source(data, out, columns, image_root)
    features = as_file(embeddings, Path(out), "embeddings")
    model = ModelConfig(
        backbone, pretrained, image_size, device=device, embeddings=features, precision=precision
    )
    selection = SelectionConfig(method, keep, rounds, seed=seed)
    corpus = settings.CorpusConfig(scorer, as_path(like), steps)
    return run_gan(Run(source, Path(out), model, selection), corpus, as_paths(decisions))


def _source(
    data: Data,
    out: AnyPath,
    columns: tuple[Any, Any, Any, Any],
    image_root: AnyPath | None,
    annotator_column: str | None = None,
    multi_label: bool | None = None,
) -> Source:
    options = Source(
        Path(),
        *columns,
        as_path(image_root),
        annotator_column=annotator_column,
        multi_label=multi_label,
    )
    return as_source(data, Path(out), options)
