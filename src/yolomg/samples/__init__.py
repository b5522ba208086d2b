"""What a network learns from: crops, mosaics, augmentation and planting."""
