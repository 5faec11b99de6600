"""One pandera schema a published table: its columns, types, key and descriptions.

Each module is named after its table, and holds `CONTRACT`.
"""
