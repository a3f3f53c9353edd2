"""The way in: the storage SCP, and the record of what arrives."""
