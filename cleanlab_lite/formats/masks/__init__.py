"""Images with masks: in folders, as Pascal VOC has them, or as COCO panoptic."""
