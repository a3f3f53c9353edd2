"""TLS, MLLP framing and the patches to pynetdicom."""
