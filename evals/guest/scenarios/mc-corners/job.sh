make -j3 corners
