"""CityHash64 in its version 1.0, with which CatBoost hashes category labels.

Later versions, which the CityHash packages provide, give other values.
"""

import struct

_MASK = 2**64 - 1
_K0, _K1, _K2, _K3 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F, 0xC949D7C7509E6557
_PAIR_MULTIPLIER = 0x9DDFEA08EB382D69

# Sums and products are reduced modulo 2⁶⁴ only before a right shift, and at the end.


def hash_city64(data: bytes) -> int:
    if len(data) <= 16:
        return _hash_up_to_16(data) & _MASK
    if len(data) <= 32:
        return _hash_up_to_32(data) & _MASK
    return (_hash_up_to_64(data) if len(data) <= 64 else _hash_long(data)) & _MASK


def _read_words(data: bytes, offset: int, count: int) -> tuple[int, ...]:
    return struct.unpack_from(f"<{count}Q", data, offset)


def _rotate(x: int, bits: int) -> int:
    return ((x & _MASK) >> bits | x << 64 - bits) & _MASK


def _shift_xor(x: int) -> int:
    return (x ^ (x & _MASK) >> 47) & _MASK


def _hash_pair(u: int, v: int) -> int:
    mixed = _shift_xor((u ^ v) * _PAIR_MULTIPLIER)
    return _shift_xor((v ^ mixed) * _PAIR_MULTIPLIER) * _PAIR_MULTIPLIER


def _hash_up_to_16(data: bytes) -> int:
    size = len(data)
    if size > 8:
        (first,), (last,) = _read_words(data, 0, 1), _read_words(data, -8, 1)
        return _hash_pair(first, _rotate(last + size, size)) ^ last
    if size >= 4:
        first, last = (int.from_bytes(part, "little") for part in (data[:4], data[-4:]))
        return _hash_pair(size + 8 * first, last)
    if size > 0:
        y, z = data[0] + 256 * data[size // 2], size + 4 * data[-1]
        return _shift_xor(y * _K2 ^ z * _K3) * _K2
    return _K2


def _hash_up_to_32(data: bytes) -> int:
    (a, b), (d, c) = _read_words(data, 0, 2), _read_words(data, -16, 2)
    a, c, d = a * _K1, c * _K2, d * _K0
    u = _rotate(a - b, 43) + _rotate(c, 30) + d
    return _hash_pair(u, a + _rotate(b ^ _K3, 20) - c + len(data))


def _hash_up_to_64(data: bytes) -> int:
    def hash_half(a: int, second: int, third: int, z: int) -> tuple[int, int]:
        total = a + second + third
        rotated = _rotate(a + z, 52) + _rotate(total, 31) + _rotate(a, 37) + _rotate(a + second, 7)
        return total + z, rotated

    head, tail = _read_words(data, 0, 4), _read_words(data, -32, 4)
    v = hash_half(head[0] + (len(data) + tail[2]) * _K0, *head[1:])
    w = hash_half(head[2] + tail[0], *tail[1:])
    mixed = _shift_xor((v[0] + w[1]) * _K2 + (w[0] + v[1]) * _K0)
    return _shift_xor(mixed * _K0 + v[1]) * _K2


def _hash_block(words: tuple[int, ...], a: int, b: int) -> tuple[int, int]:
    """Hash four words with the seeds `a` and `b`."""
    first = a + words[0]
    total = first + words[1] + words[2]
    second = _rotate(b + first + words[3], 21) + _rotate(total, 44) + first
    return (total + words[3]) & _MASK, second & _MASK


def _hash_long(data: bytes) -> int:
    size, tail = len(data), _read_words(data, -64, 8)
    y = tail[6] ^ _K1
    v, w = _hash_block(tail[:4], size, y), _hash_block(tail[4:], size * _K1, _K0)
    z = (tail[1] ^ _K0) + _shift_xor(v[1]) * _K1
    x, y = _rotate(z + _read_words(data, 0, 1)[0], 39) * _K1, _rotate(y, 33) * _K1
    for offset in range(0, (size - 1) // 64 * 64, 64):
        words = _read_words(data, offset, 8)
        x = _rotate(x + y + v[0] + words[2], 37) * _K1 ^ w[1]
        y = _rotate(y + v[1] + words[6], 42) * _K1 ^ v[0]
        z = _rotate(z ^ w[0], 33)
        v, w = _hash_block(words[:4], v[1] * _K1, x + w[0]), _hash_block(words[4:], z + w[1], y)
        x, z = z, x
    u = _hash_pair(v[0], w[0]) + _shift_xor(y) * _K1 + z
    return _hash_pair(u, _hash_pair(v[1], w[1]) + x)
