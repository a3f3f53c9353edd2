"""DICOM, video and picture files in; timed frames of mucosa out."""
