# Gaussians seen through the whole sensor model, integrated from key views with the previous frame carried.
name: thermal
