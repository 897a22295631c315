"""Writes DLLs that hold only tables. A function is a name, or an ordinal as an integer."""

import struct

ADDRESS, OFFSET = 0x1000, 0x200
X86_64, X86 = 0x8664, 0x14C


class Section(bytearray):
    def put(self, data):
        self.extend(data)
        return ADDRESS + len(self) - len(data)

    def text(self, text):
        return self.put(text.encode() + b"\0")

    def numbers(self, code, values):
        return self.put(struct.pack(f"<{len(values)}{code}", *values))


def export_table(section, exports):
    """`exports` maps each name to the function that it forwards to, or None."""
    start = section.put(bytes(40))
    addresses = [section.text(target) if target else 1 for target in exports.values()]
    names = [section.text(name) for name in exports]
    count = len(exports)
    lists = [section.numbers("I", addresses), section.numbers("I", names)]
    lists.append(section.numbers("H", range(count)))
    struct.pack_into("<6I", section, start - ADDRESS + 16, 1, count, count, *lists)
    return start, ADDRESS + len(section) - start


def import_table(section, imports, wide, delayed):
    rows = []
    for library, functions in imports.items():
        by_ordinal = 1 << (63 if wide else 31)
        entries = [
            by_ordinal | f if isinstance(f, int) else section.text("\0\0" + f) for f in functions
        ]
        names, name = section.numbers("Q" if wide else "I", [*entries, 0]), section.text(library)
        rows += [1, name, 0, 0, names, 0, 0, 0] if delayed else [names, 0, 0, name, names]
    return section.numbers("I", rows + [0] * 8), 4 * len(rows)


def image(imports=(), exports=(), delayed=(), machine=X86_64):
    section, wide = Section(), machine != X86
    tables = [(0, 0)] * 16
    tables[0] = export_table(section, dict(exports))
    tables[1] = import_table(section, dict(imports), wide, delayed=False)
    tables[13] = import_table(section, dict(delayed), wide, delayed=True)
    optional = struct.pack("<H", 0x20B if wide else 0x10B).ljust(108 if wide else 92, b"\0")
    optional += struct.pack("<33I", 16, *(number for table in tables for number in table))
    head = b"MZ".ljust(0x3C, b"\0") + struct.pack("<I4s", 0x40, b"PE")
    head += struct.pack("<2H12x2H", machine, 1, len(optional), 0x2002) + optional
    head += struct.pack("<8s4I16x", b".rdata", len(section), ADDRESS, len(section), OFFSET)
    return head.ljust(OFFSET, b"\0") + section
