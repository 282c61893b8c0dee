# fractile_library([USES <our libraries>] [LINKS <others' libraries>])
#
# Makes a library of the current folder, less any subfolder that is a library
# itself. Its files may include only those of its own, and of what it uses. That
# must be defined already, so there is no cycle.
function(fractile_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS")
  file(GLOB_RECURSE files CONFIGURE_DEPENDS *.cpp *.h *.td)
  get_property(inner DIRECTORY PROPERTY SUBDIRECTORIES)
  foreach(folder IN LISTS inner)
    cmake_path(GET folder FILENAME folder)
    list(FILTER files EXCLUDE REGEX "/${folder}/[^/]*$")
  endforeach()

  file(RELATIVE_PATH allowed ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  foreach(used IN LISTS arg_USES)
    get_target_property(folders ${used} FRACTILE_FOLDERS)
    list(APPEND allowed ${folders})
  endforeach()
  list(REMOVE_DUPLICATES allowed)
  set(check ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CheckIncludes.cmake)
  add_custom_command(OUTPUT includes.checked DEPENDS ${files} ${check} VERBATIM
    COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" "-DALLOWED=${allowed}" -P ${check}
    COMMAND ${CMAKE_COMMAND} -E touch includes.checked)
  add_custom_target(${name}Includes ALL DEPENDS includes.checked)

  list(FILTER files INCLUDE REGEX "cpp$")
  if(files)
    add_library(${name} STATIC ${files})
    fractile_compile_by_folder(${name})
    target_link_libraries(${name} PUBLIC ${arg_USES} ${arg_LINKS})
  else()
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE ${arg_USES} ${arg_LINKS})
  endif()
  set_target_properties(${name} PROPERTIES FRACTILE_FOLDERS "${allowed}")
endfunction()

# fractile_table(<Name> <table.def>) lets TableGen include "tables/<Name>.td",
# which defines <Name> as the list of the table's first column.
function(fractile_table name table)
  set(table ${PROJECT_SOURCE_DIR}/${table})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
  file(STRINGS ${table} rows REGEX "^FRACTILE_")
  list(TRANSFORM rows REPLACE "^[A-Z_]+\\(([A-Za-z0-9]+).*" "\"\\1\"")
  list(JOIN rows ", " rows)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/tables/${name}.td
       CONTENT "defvar ${name} = [${rows}];\n")
endfunction()

# fractile_compile_by_folder(<target>) compiles the sources in each folder as one
# unit, since much of a file's time goes on templates that its neighbours use
# too. So a name in a source file must be unique in its folder.
function(fractile_compile_by_folder name)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${name} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP "${folder}")
  endforeach()
endfunction()
