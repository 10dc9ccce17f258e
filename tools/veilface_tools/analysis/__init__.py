"""The statistics that image-encryption papers report. They catch gross mistakes; they do not show security."""
