"""The DICOM objects that a result can become."""

from typing import Literal

from pydicom import uid

ObjectKind = Literal["sr", "pdf", "image", "key-images"]
SOP_CLASSES: dict[ObjectKind, uid.UID] = {
    "sr": uid.ComprehensiveSRStorage,
    "pdf": uid.EncapsulatedPDFStorage,
    "image": uid.SecondaryCaptureImageStorage,
    "key-images": uid.KeyObjectSelectionDocumentStorage,
}
