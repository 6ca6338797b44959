"""What a store is on disk, and how it is read."""
