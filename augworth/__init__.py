"""What is a data augmentation worth?"""
