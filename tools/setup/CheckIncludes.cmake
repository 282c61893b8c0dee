# Fails if one of FILES includes a file of ours from outside the ALLOWED folders.

list(JOIN ALLOWED "|" pattern)
foreach(file IN LISTS FILES)
  file(STRINGS ${file} lines
       REGEX "^#?include \"(compiler|dialect|python_bindings|runtime|tests|tools)/")
  list(FILTER lines EXCLUDE REGEX "\"(${pattern})/")
  foreach(line IN LISTS lines)
    list(JOIN ALLOWED ", " folders)
    message(SEND_ERROR "${file}: '${line}' crosses a layer; it may use ${folders}")
  endforeach()
endforeach()
