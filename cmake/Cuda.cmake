# Compiles CUDA modules to fat binaries and embeds them. Nothing links against the toolkit.

set(CLIFFLESS_WITH_CUDA OFF)
if(NOT CLIFFLESS_CUDA)
    message(STATUS "Cliffless: CUDA is switched off")
else()
    find_program(CLIFFLESS_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
                 PATH_SUFFIXES bin)
    if(CLIFFLESS_NVCC)
        execute_process(COMMAND ${CLIFFLESS_NVCC} --version OUTPUT_VARIABLE nvcc_banner)
        string(REGEX MATCH "release ([0-9]+\\.[0-9]+)" nvcc_banner "${nvcc_banner}")
        set(nvcc_version ${CMAKE_MATCH_1})
    endif()
    if(NOT CLIFFLESS_NVCC)
        message(WARNING "Cliffless: nvcc was not found, so this build leaves CUDA out")
    elseif(nvcc_version VERSION_LESS 12.3)
        message(WARNING "Cliffless: nvcc is older than 12.3, so this build leaves CUDA out")
    else()
        message(STATUS "Cliffless: CUDA kernels by nvcc ${nvcc_version}")
        set(CLIFFLESS_WITH_CUDA ON)
    endif()
endif()

# Blackwell's machine code needs nvcc 12.8.
set(CLIFFLESS_BLACKWELL "")
if(nvcc_version VERSION_GREATER_EQUAL 12.8)
    set(CLIFFLESS_BLACKWELL 100 120)
endif()

# The denser mode needs a later driver than CUDA 12 itself does.
set(CLIFFLESS_COMPRESSION -Xfatbin=-compress-all)
if(nvcc_version VERSION_GREATER_EQUAL 13)
    list(APPEND CLIFFLESS_COMPRESSION -compress-mode=size)
endif()

# cliffless_run_nvcc(source output FLAGS ... [KEEP suffix file])
# KEEP saves the intermediate file that has the suffix.
function(cliffless_run_nvcc source output)
    cmake_parse_arguments(PARSE_ARGV 2 run "" "" "FLAGS;KEEP")
    get_filename_component(name ${output} NAME)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/kernels)
    set(nvcc COMMAND ${CLIFFLESS_NVCC} -x cu -std=c++17 ${run_FLAGS} -I${PROJECT_SOURCE_DIR}/src
             -I${PROJECT_SOURCE_DIR}/include -MD -MF ${output}.d -o ${output} ${source})
    set(kept "")
    if(run_KEEP)
        list(POP_FRONT run_KEEP suffix kept)
        get_filename_component(stem ${source} NAME_WE)
        set(folder ${output}.steps)
        set(nvcc COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
                 ${nvcc} --keep --keep-dir ${folder}
                 COMMAND ${CMAKE_COMMAND} -E copy ${folder}/${stem}${suffix} ${kept}
                 COMMAND ${CMAKE_COMMAND} -E rm -r ${folder})
    endif()
    add_custom_command(
        OUTPUT ${output} ${kept}
        ${nvcc}
        DEPENDS ${source}
        DEPFILE ${output}.d
        COMMENT "Building CUDA module ${name}"
        VERBATIM)
endfunction()

# cliffless_cuda_module(name source CODE 80 90a [PTX 75] [DEFINES A=1 ...])
# PTX from before the tensor-core kernels' sm_80 is the last resort, so it is kept apart as plain
# text, which any driver or translation layer can read.
function(cliffless_cuda_module name source)
    cmake_parse_arguments(PARSE_ARGV 2 module "" "PTX" "CODE;DEFINES")
    if(NOT CLIFFLESS_WITH_CUDA)
        return()
    endif()
    # Not an option, which would stay in the cache and could reach a wheel.
    if(DEFINED ENV{CLIFFLESS_FEWER_CARDS})
        list(FILTER module_CODE INCLUDE REGEX "^(75|90)")
    endif()
    list(TRANSFORM module_CODE REPLACE "(.+)" "-gencode=arch=compute_\\1,code=sm_\\1")
    # Later cards need nothing that Hopper's PTX lacks, and sharing it saves most of the time.
    list(TRANSFORM module_CODE REPLACE "compute_1[0-9][0-9]," "compute_90,")
    list(TRANSFORM module_DEFINES PREPEND -D)
    set(path ${PROJECT_BINARY_DIR}/kernels/${name})
    set(keep "")
    if(module_PTX LESS 80)
        # Machine code for that card passes through the same PTX, which nvcc names by its
        # architecture if there are others.
        if(module_CODE MATCHES "compute_${module_PTX}," AND module_CODE MATCHES "compute_[89]")
            set(keep KEEP .compute_${module_PTX}.ptx ${path}.ptx)
        else()
            cliffless_run_nvcc(${source} ${path}.ptx
                               FLAGS -ptx -arch=compute_${module_PTX} ${module_DEFINES})
        endif()
        set(compact ${PROJECT_SOURCE_DIR}/cmake/CompactPtx.cmake)
        add_custom_command(OUTPUT ${path}.compact.ptx DEPENDS ${path}.ptx ${compact} VERBATIM
            COMMAND ${CMAKE_COMMAND} -DFROM=${path}.ptx -DTO=${path}.compact.ptx -P ${compact})
        cliffless_embed(ptx/${name} ${path}.compact.ptx)
    endif()
    if(module_PTX GREATER_EQUAL 80 OR (module_PTX AND NOT module_CODE))
        list(APPEND module_CODE -gencode=arch=compute_${module_PTX},code=compute_${module_PTX})
    endif()
    cliffless_run_nvcc(${source} ${path}.fatbin
                       FLAGS -fatbin ${CLIFFLESS_COMPRESSION} ${module_CODE} ${module_DEFINES} ${keep})
    cliffless_embed(cuda/${name} ${path}.fatbin)
endfunction()

# What src/gpu/runtimes/cuda/versions.h needs to name the oldest driver that will do. It is deferred
# since the portable kernels' cards are chosen later.
function(cliffless_describe_toolkit)
    string(REPLACE "." " * 1000 + 10 * " toolkit ${nvcc_version})
    math(EXPR toolkit ${toolkit})
    list(JOIN CLIFFLESS_PORTABLE_CUDA_CODE " " code)
    set_property(SOURCE src/gpu/runtimes/cuda/device.c src/gpu/runtimes/cuda/driver.c APPEND
                 PROPERTY COMPILE_DEFINITIONS CLF_CUDA_TOOLKIT=${toolkit} CLF_CUDA_CODE="${code}")
endfunction()
if(CLIFFLESS_WITH_CUDA)
    cmake_language(DEFER CALL cliffless_describe_toolkit)
endif()
