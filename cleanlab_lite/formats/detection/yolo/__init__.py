"""YOLO: a text file for each image, with a class number and a box or polygon on each line."""
