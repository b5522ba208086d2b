"""Lets stock zarr read JPEG tiles. zarr finds this class through the package's entry point."""

from dataclasses import dataclass
from typing import Any, Self

from zarr.abc.codec import ArrayBytesCodec
from zarr.core.array_spec import ArraySpec
from zarr.core.buffer import Buffer, NDBuffer

from yolomg.cache.format.jpeg import JPEG_QUALITY, decode_jpeg
from yolomg.cache.format.tiles import pad_tile


@dataclass(frozen=True)
class JpegCodec(ArrayBytesCodec):
    """Decodes JPEG chunks of shape (1, side, side, 3). It cannot encode, since a cache's files never change."""

    is_fixed_size = False
    quality: int = JPEG_QUALITY

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(**data["configuration"])

    def to_dict(self) -> dict[str, Any]:
        return {"name": "yolomg.jpeg", "configuration": {"quality": self.quality}}

    async def _decode_single(self, chunk_data: Buffer, chunk_spec: ArraySpec) -> NDBuffer:
        tile = pad_tile(decode_jpeg(chunk_data.to_bytes()), chunk_spec.shape[1])
        return chunk_spec.prototype.nd_buffer.from_numpy_array(tile[None])

    def compute_encoded_size(self, input_byte_length: int, chunk_spec: ArraySpec) -> int:
        raise NotImplementedError("A JPEG's size depends on its content.")
