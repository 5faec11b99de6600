"""The occlusion audit: does the model of a release look at the defect?"""
