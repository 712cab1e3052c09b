"""ROS 1 and ROS 2 bags and MCAP files: their images, and what they say of the rig and its path."""
