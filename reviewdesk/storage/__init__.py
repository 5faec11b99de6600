"""Where files are kept: in a folder of this machine, or on S3 with a copy in one."""
