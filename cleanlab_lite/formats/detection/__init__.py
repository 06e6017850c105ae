"""Detection sets in COCO, YOLO or Pascal VOC format. They have a row for each box."""
