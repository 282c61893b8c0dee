add_subdirectory(tile)
add_subdirectory(cpu)
add_subdirectory(cube)
