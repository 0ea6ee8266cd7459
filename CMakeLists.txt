cmake_minimum_required(VERSION 3.16)
project(memwhy VERSION 0.1.0 LANGUAGES C)

option(MEMWHY_WERROR "Treat warnings as errors" OFF)
option(MEMWHY_FUZZ "Build the fuzzers, with clang" OFF)
option(MEMWHY_TESTS "Build the tests" OFF)
set(MEMWHY_BUNDLE "" CACHE PATH "A folder of libraries and licences for a wheel to carry")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

include_directories(src include)
add_compile_definitions(_GNU_SOURCE MW_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes
                    -Wno-missing-field-initializers $<$<BOOL:${MEMWHY_WERROR}>:-Werror>)

# The same recording gives the same figures on every processor.
add_compile_options(-fsigned-char -ffp-contract=off)

set(ARCH ${PROJECT_SOURCE_DIR}/src/arch/${CMAKE_SYSTEM_PROCESSOR})
if(NOT IS_DIRECTORY ${ARCH})
  message(FATAL_ERROR "memwhy runs on x86_64 and aarch64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()
include(${ARCH}/options.cmake OPTIONAL)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libdw libelf libzstd zlib jansson expat)
find_library(IBERTY iberty REQUIRED PATHS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})

# The probe: what is loaded into the user's program. It links libc alone.
file(GLOB_RECURSE PROBE_SOURCES CONFIGURE_DEPENDS src/probe/*.c src/ledger/*.c src/python/*.c)
list(FILTER PROBE_SOURCES EXCLUDE REGEX "/src/probe/check/")
list(APPEND PROBE_SOURCES ${PROJECT_SOURCE_DIR}/src/base/procfs.c
     ${PROJECT_SOURCE_DIR}/src/base/program.c ${ARCH}/decode.c ${ARCH}/detour.c)

function(add_probe name)
  add_library(${name} MODULE ${ARGN})
  # Exceptions and the walk both pass through its frames. Binding at load time keeps the
  # loader's resolver, and its large frame, out of the hooks.
  target_compile_options(${name} PRIVATE -fvisibility=hidden -fno-plt -fasynchronous-unwind-tables
                         -fno-tree-slp-vectorize -U_FORTIFY_SOURCE)
  # A row of the hook table takes an alias of its hook, only for the address.
  target_compile_options(${name} PRIVATE $<$<C_COMPILER_ID:GNU>:-Wno-missing-attributes>)
  target_link_options(${name} PRIVATE LINKER:-z,relro,-z,now,-z,defs,--as-needed)
  # The Python package finds a loaded probe by this name.
  target_link_options(${name} PRIVATE LINKER:-soname,libmemwhy-probe.so)
  target_link_libraries(${name} PRIVATE Threads::Threads)
endfunction()

add_probe(memwhy-probe ${PROBE_SOURCES})

# The same probe for `memwhy check`, with a heap and hooks of its own, in a folder of its own.
file(GLOB_RECURSE CHECK_SOURCES CONFIGURE_DEPENDS src/probe/check/*.c)
list(APPEND CHECK_SOURCES ${PROBE_SOURCES})
list(FILTER CHECK_SOURCES EXCLUDE REGEX "/src/probe/(hooks/malloc.c|attach/)")

function(add_check_probe name)
  add_probe(${name} ${CHECK_SOURCES})
  target_compile_definitions(${name} PRIVATE MW_CHECKING)
  # A hook's own frame is where the walk starts, so it must outlive what the hook calls.
  target_compile_options(${name} PRIVATE -fno-optimize-sibling-calls)
  # libc's memset is several times faster on small blocks than what the compiler puts in its place.
  target_compile_options(${name} PRIVATE -fno-builtin-memset)
  set_source_files_properties(${PROJECT_SOURCE_DIR}/src/probe/check/hooks/strings.c
                              ${PROJECT_SOURCE_DIR}/src/probe/check/hooks/syscalls.c
                              PROPERTIES COMPILE_OPTIONS "-fno-lto;-fno-builtin")
endfunction()

add_check_probe(memwhy-check)
set_target_properties(memwhy-check PROPERTIES OUTPUT_NAME memwhy-probe
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/memwhy-check)

include(CheckIPOSupported)
check_ipo_supported(RESULT HAVE_LTO)
set_target_properties(memwhy-probe memwhy-check PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${HAVE_LTO})

# The command.
file(GLOB CORE_SOURCES CONFIGURE_DEPENDS src/arch/*.c ${ARCH}/*.c)
foreach(folder base ledger python model catalog symbols sources analysis verdict report)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.c)
  list(APPEND CORE_SOURCES ${sources})
endforeach()
file(GLOB CLI_SOURCES CONFIGURE_DEPENDS src/cli/*.c)

# The page's script and styles go into the command as they are.
file(GLOB WEB_FILES CONFIGURE_DEPENDS src/report/web/*)
set_source_files_properties(src/report/html.c PROPERTIES OBJECT_DEPENDS "${WEB_FILES}")
add_compile_definitions(MW_WEB_FOLDER="${PROJECT_SOURCE_DIR}/src/report/web")

function(add_core name)
  add_library(${name} STATIC ${CORE_SOURCES})
  target_link_libraries(${name} PUBLIC PkgConfig::LIBRARIES ${IBERTY} Threads::Threads m
                        ${CMAKE_DL_LIBS})
endfunction()

add_core(memwhy-core)
add_executable(memwhy ${CLI_SOURCES})
target_link_libraries(memwhy PRIVATE memwhy-core)

# The pool allocator. It links libc alone, and loads a driver when it is asked for one.
file(GLOB_RECURSE POOL_SOURCES CONFIGURE_DEPENDS src/pool/*.c)
list(APPEND POOL_SOURCES ${PROJECT_SOURCE_DIR}/src/base/units.c)
add_library(memwhy-pool SHARED ${POOL_SOURCES})
add_library(memwhy-pool-static STATIC ${POOL_SOURCES})
foreach(library memwhy-pool memwhy-pool-static)
  target_compile_options(${library} PRIVATE -O2 -fvisibility=hidden -fno-tree-slp-vectorize)
  target_link_libraries(${library} PRIVATE ${CMAKE_DL_LIBS} $<BUILD_INTERFACE:Threads::Threads>)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME memwhy-pool POSITION_INDEPENDENT_CODE ON
                        ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
endforeach()
set_target_properties(memwhy-pool PROPERTIES SOVERSION 1 INTERPROCEDURAL_OPTIMIZATION ${HAVE_LTO})

# The Python package, where it finds this build's command: put the folder on PYTHONPATH.
file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/site-packages)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/memwhy
     ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/site-packages/memwhy SYMBOLIC)

include(packaging/install.cmake)

if(MEMWHY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(MEMWHY_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
