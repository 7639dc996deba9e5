"""Ways in which a crash or a disk spoils files."""

import random


def zero_the_middle(content):
    third = len(content) // 3
    return content[:third] + bytes(third) + content[2 * third :]


def flip_bits(content):
    draws, flipped = random.Random(0), bytearray(content)
    for _ in range(20):
        flipped[draws.randrange(len(content))] ^= 1
    return bytes(flipped)


DAMAGE = {
    "zeroed": zero_the_middle,
    "flipped": flip_bits,
    "cut": lambda content: content[: len(content) // 2],
    "emptied": lambda content: b"",
    "replaced": lambda content: b"{}",
}


def damage_all(folder, damage):
    files = [file for file in folder.rglob("*") if file.is_file() and file.stat().st_size]
    for file in files:
        file.write_bytes(damage(file.read_bytes()))
    return {file.relative_to(folder).parts[0] for file in files}
