"""Read and write the properties of a package's objects, tagged or unversioned, as JSON values.

Each stored layout is one `Serializer`, with reading and writing side by side. Reading gives plain values
and builds nothing else. Writing walks the edited values together with the stored bytes.
"""
