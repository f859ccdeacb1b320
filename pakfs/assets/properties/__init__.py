"""The data of a package's exports as JSON values, and back.

Each stored layout is one `Codec`, with reading and writing side by side. Reading gives plain values
and builds nothing else. Writing walks the edited values together with the stored bytes.
"""
