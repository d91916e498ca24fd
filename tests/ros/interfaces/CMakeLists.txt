# Generates the message types in fields.txt as the package PACKAGE. A test compares their hashes with the released ones.
cmake_minimum_required(VERSION 3.20)
project(${PACKAGE})
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)

file(STRINGS fields.txt definitions)
foreach(definition IN LISTS definitions)
  string(REGEX MATCH "^([^:]+): (.+)$" _ "${definition}")
  string(REPLACE ", " "\n" fields "${CMAKE_MATCH_2}")
  file(WRITE "${CMAKE_BINARY_DIR}/msg/${CMAKE_MATCH_1}.msg" "${fields}\n")
  list(APPEND messages "${CMAKE_BINARY_DIR}:msg/${CMAKE_MATCH_1}.msg")
endforeach()

rosidl_generate_interfaces(${PACKAGE} ${messages} DEPENDENCIES std_msgs geometry_msgs)
ament_package()
