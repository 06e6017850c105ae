import pytest

from cleanlab_lite.images.decode import ImageFault, decoding


@pytest.mark.parametrize(
    ("error", "cause"), [(MemoryError(), "MemoryError"), (OSError("cut off"), "cut off")]
)
def test_a_decoders_error_is_named_by_its_message_or_else_its_kind(error, cause):
    with pytest.raises(ImageFault) as raised, decoding(b""):
        raise error
    assert raised.value.detail == f"damaged image: {cause}"
