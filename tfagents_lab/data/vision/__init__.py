"""Image files and arrays, and the data sets of the classifier, the GAN and SPIRAL."""
