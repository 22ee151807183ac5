"""Makes DICOM files for tests."""

import numpy as np
from pydicom import Dataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid

PATIENT = "Private^Person"


def dicom(pixels, **attributes):
    dataset = Dataset()
    dataset.set_pixel_data(
        np.asarray(pixels), attributes.pop("PhotometricInterpretation", "MONOCHROME2"), 16
    )
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    defaults = {
        "SOPClassUID": MRImageStorage,
        "SOPInstanceUID": generate_uid(),
        "SeriesInstanceUID": "1.2.3",
    }
    dataset.update(defaults | {"PatientName": PATIENT} | attributes)
    return dataset


def save(dataset, path):
    path.parent.mkdir(exist_ok=True, parents=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def save_series(slices, folder):
    """Axial slices 3 mm apart, whose names and instance numbers are out of order."""
    for name, (index, pixels) in zip("cab", enumerate(slices), strict=True):
        place = {
            "ImagePositionPatient": [10, 20, 30 + 3 * index],
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        }
        save(
            dicom(
                pixels.astype(np.uint16), PixelSpacing=[0.5, 2], InstanceNumber=9 - index, **place
            ),
            folder / name,
        )
    return folder
