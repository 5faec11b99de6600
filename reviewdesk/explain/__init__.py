"""The occlusion test: does the model of a release look at the defect?"""
