"""Images with keypoints, in the layouts of DeepLabCut, COCO and MPII."""
