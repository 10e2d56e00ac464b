"""Measurements from images: regional volumes and means, BOLD variance and PET hypometabolism."""

from plainrule.cases.images.atlas import Atlas, load_atlas
from plainrule.cases.images.bold import measure_bold, time_courses
from plainrule.cases.images.grid import Grid, resample_nearest
from plainrule.cases.images.image import Image, open_image
from plainrule.cases.images.means import measure_means
from plainrule.cases.images.measurement import Measurement
from plainrule.cases.images.pet import PET_SETTINGS, PetMap, PetSettings, hypometabolism_map, measure_pet
from plainrule.cases.images.reference import Reference, build_reference, load_reference
from plainrule.cases.images.timecourses import TimeCourses
from plainrule.cases.images.volumes import measure_volumes
from plainrule.cases.scans import Scan, find_scans, is_image

__all__ = [
    "PET_SETTINGS",
    "Atlas",
    "Grid",
    "Image",
    "Measurement",
    "PetMap",
    "PetSettings",
    "Reference",
    "Scan",
    "TimeCourses",
    "build_reference",
    "find_scans",
    "hypometabolism_map",
    "is_image",
    "load_atlas",
    "load_reference",
    "measure_bold",
    "measure_means",
    "measure_pet",
    "measure_volumes",
    "open_image",
    "resample_nearest",
    "time_courses",
]
