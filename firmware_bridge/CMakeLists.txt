# In a firmware tree: add_subdirectory(edgefs), then target_link_libraries(firmware PRIVATE edgefs).
# In ESP-IDF: put this folder in components/. On its own, it builds the self-test and the host port.
cmake_minimum_required(VERSION 3.16)
file(GLOB EDGEFS_SOURCES "${CMAKE_CURRENT_LIST_DIR}/src/*.c")

if(COMMAND idf_component_register)
  idf_component_register(SRCS ${EDGEFS_SOURCES} INCLUDE_DIRS src)
  return()
endif()

project(edgefs C)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)

add_library(edgefs STATIC ${EDGEFS_SOURCES})
target_include_directories(edgefs PUBLIC src)
if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
  # Link with --gc-sections to drop the parts that edgefs_config.h turns off.
  target_compile_options(edgefs PRIVATE -ffp-contract=off -ffunction-sections -fdata-sections)
  target_link_libraries(edgefs PUBLIC m)
endif()

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR AND NOT CMAKE_CROSSCOMPILING)
  target_compile_options(edgefs PRIVATE -O2 -Wall -Wextra -Werror)
  if(EXISTS "${PROJECT_SOURCE_DIR}/src/edgefs_blob.c")
    add_executable(edgefs_self_test self_test.c)
    target_link_libraries(edgefs_self_test edgefs)
    enable_testing()
    add_test(self_test edgefs_self_test)
  endif()

  find_path(MOSQUITTO_HEADERS mosquitto.h)
  find_path(SODIUM_HEADERS sodium.h)
  find_library(MOSQUITTO mosquitto)
  find_library(SODIUM sodium)
  if(MOSQUITTO_HEADERS AND SODIUM_HEADERS AND MOSQUITTO AND SODIUM)
    find_package(Threads REQUIRED)
    add_executable(edgefs_device host/device.c host/flash.c)
    target_include_directories(edgefs_device PRIVATE ${MOSQUITTO_HEADERS} ${SODIUM_HEADERS})
    target_link_libraries(edgefs_device edgefs ${MOSQUITTO} ${SODIUM} Threads::Threads)
  else()
    message(STATUS "The host port is left out: it needs libmosquitto-dev and libsodium-dev.")
  endif()
endif()
