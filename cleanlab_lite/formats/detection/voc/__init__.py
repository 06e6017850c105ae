"""Pascal VOC: an XML file for each image, with an `object` for each box."""
