all:
	@echo "Compiling the library"
	flock lib.lock touch lib.done
