# The conformance suite on emulated tensor cores: see machine.h.
if(NOT CLIFFLESS_WITH_CUDA OR CMAKE_CROSSCOMPILING OR CLIFFLESS_SANITIZE)
    return()
endif()
enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_FLAGS_RELEASE -O1)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "-Wno-psabi;-fno-strict-aliasing;-U_FORTIFY_SOURCE")

add_library(emulator OBJECT machine.cpp driver.cpp)
target_link_libraries(emulator PUBLIC cliffless_internal cliffless_static)
target_link_options(emulator INTERFACE LINKER:--wrap=clf_cuda_load_driver LINKER:--export-dynamic)
target_compile_definitions(emulator PRIVATE MODULE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")

file(GLOB suite CONFIGURE_DEPENDS ../conformance/*.c)
add_executable(emulated_conformance ${suite})
target_link_libraries(emulated_conformance PRIVATE emulator)

find_package(cmocka CONFIG QUIET)
if(cmocka_FOUND)
    foreach(name test_halving test_kernel_check test_leaders)
        add_executable(${name} ${name}.c ../conformance/draw.c)
        target_include_directories(${name} PRIVATE ../unit)
        target_link_libraries(${name} PRIVATE emulator cmocka)
        cliffless_test(${name} LABELS emulated COMMAND ${name})
    endforeach()
endif()

function(emulated_module name source)
    set(source ${PROJECT_SOURCE_DIR}/src/gpu/nvidia/kernels/${source})
    set_source_files_properties(${source} PROPERTIES LANGUAGE CXX)
    add_library(${name} MODULE ${source})
    target_include_directories(${name} PRIVATE . overrides)
    target_link_libraries(${name} PRIVATE cliffless_internal)
    target_compile_definitions(${name} PRIVATE ${ARGN})
    target_compile_options(${name} PRIVATE -include cuda_language.h -fvisibility=hidden
                           -fsanitize=alignment -fsanitize-undefined-trap-on-error)
    set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY cuda)
    add_dependencies(emulator ${name})
endfunction()

foreach(math FLOAT16 BFLOAT16 TF32 SPLIT)
    string(TOLOWER ${math} suffix)
    string(COMPARE NOTEQUAL ${math} SPLIT large_tiles)
    set(defines MATH=CLF_TC_${math})
    set(forward ${defines} LARGE_TILES=${large_tiles} COLUMNS=0)
    emulated_module(wgmma.${suffix} forward.cu ${forward} HOPPER=1)
    emulated_module(mma.${suffix} forward.cu ${forward} HOPPER=0)
    emulated_module(pack_weights.${suffix} pack_weights.cu ${defines})
    emulated_module(mma_gradient.${suffix} mma_gradient.cu ${defines} HOPPER=0)
    if(math MATCHES 16)
        emulated_module(wgmma_columns.${suffix} forward.cu ${defines} COLUMNS=1 HOPPER=1)
        emulated_module(wgmma_gradient.${suffix} wgmma_gradient.cu ${defines} HOPPER=1)
        emulated_module(halo_gradient.${suffix} halo_gradient.cu ${defines})
        emulated_module(thin.${suffix} thin.cu ${defines})
        emulated_module(thin_gradient.${suffix} thin_gradient.cu ${defines})
        emulated_module(product.${suffix} product.cu ${defines})
        emulated_module(band_forward.${suffix} band_forward.cu ${defines})
        emulated_module(band_gradient.${suffix} band_gradient.cu ${defines})
    elseif(math STREQUAL TF32)
        emulated_module(halved.prepare halved_prepare.cu)
        emulated_module(halved.plain halved.cu COLUMNS=0 HOPPER=1 MATH=CLF_TC_FLOAT16 FUSED=0)
        emulated_module(halved.fused halved.cu COLUMNS=0 HOPPER=1 MATH=CLF_TC_FLOAT16 FUSED=1)
        emulated_module(redo.plain halved_redo.cu COLUMNS=0 HOPPER=1 MATH=CLF_TC_TF32 FUSED=0)
        emulated_module(redo.fused halved_redo.cu COLUMNS=0 HOPPER=1 MATH=CLF_TC_TF32 FUSED=1)
        emulated_module(wgmma_gradient.tf32 tf32_gradient.cu ${defines} HOPPER=1)
    endif()
    if(NOT math STREQUAL SPLIT)
        emulated_module(split_k_gradient.${suffix} split_k_gradient.cu ${defines})
        emulated_module(split_k_forward.${suffix} split_k_forward.cu ${defines} HOPPER=0)
        emulated_module(repair_phases.${suffix} repair_phases.cu ${defines})
        emulated_module(small.${suffix} small.cu ${defines})
        emulated_module(fused.${suffix} fused.cu ${defines} COLUMNS=0 HOPPER=1)
        emulated_module(im2col.${suffix} im2col.cu ${defines})
    endif()
endforeach()
emulated_module(statistics.merge merge_statistics.cu)

set(run emulated_conformance --device cuda --work 3e5 --configs 2)
cliffless_test(emulated_wgmma LABELS emulated COMMAND ${run} --solver wgmma --cases 60)
cliffless_test(emulated_wgmma-gradient LABELS emulated COMMAND ${run} --solver wgmma-gradient --cases 40)
foreach(solver mma mma-gradient)
    cliffless_test(emulated_${solver} LABELS emulated COMMAND ${run} --solver ${solver} --cases 25
                   ENVIRONMENT CLIFFLESS_EMULATED_CARD=sm_86)
endforeach()

# One problem for each way of loading or storing that random ones seldom reach.
cliffless_test(emulated_wgmma_loads LABELS emulated COMMAND ${run} --solver wgmma --configs 4
               n2,c72,4x8,k136,f1,fp16 n1,c40,9x9,k136,f1,tf32,nhwc n2,c69,5x5,k136,f1,bf16,bias
               n1,c69,7x9,k13,f3,p1,fp16,nhwc n1,c8,9x11,k24,f3,s2,p1,bf16,nhwc,bwd-data
               n1,c24,21,k5,f5,s3,p2,transposed,bias n2,c32,9x12,k72,f3,s2,p1,fp16,nhwc,bwd-data
               n2,c64,7x8,k24,f1,s2,tf32,nhwc,bwd-data,bias n1,c32,4x5x13,k8,f1x2x5,s2x1x3,nhwc,bwd-data)
cliffless_test(emulated_wgmma_boxes LABELS emulated COMMAND ${run} --solver wgmma --configs 6
               n2,c24,8x16,k136,f3,p1,fp16,bias,relu n2,c24,9x7,k168,f1,bf16,nhwc,bias
               n2,c16,5x80,k72,f3,p1,tf32,nhwc,bias n3,c16,4x12,k72,f1,g2,tf32,bias
               n1,c16,6x96,k40,f3,p1,fp32 n2,c24,2x4x16,k264,f1x3x3,p0x1x1,bf16,bwd-data
               n9,c8,40x56,k96,f1,fp16,nhwc n9,c8,40x56,k96,f1,tf32,alpha=-2)
cliffless_test(emulated_wgmma_residual_boxes LABELS emulated COMMAND ${run} --solver wgmma --configs 4
               n2,c24,8x16,k136,f3,p1,fp16,bias,residual,silu n2,c24,9x7,k168,f1,bf16,nhwc,residual=-2
               n2,c16,5x80,k72,f3,p1,tf32,nhwc,residual,leaky=0.25 n3,c16,4x12,k72,f1,g2,fp32,residual
               n9,c8,40x56,k96,f1,fp16,nhwc,residual,relu)
file(STRINGS ../cuda/volume_bands.txt bands_of_volumes)
cliffless_test(emulated_wgmma_band_boxes LABELS emulated COMMAND ${run} --solver wgmma --configs 6 ${bands_of_volumes})
cliffless_test(emulated_wgmma_rows_and_words LABELS emulated COMMAND ${run} --solver wgmma --configs 12
               n3,c72,19x47,k24,f3,s2,p1,fp16,nhwc n3,c16,14x14,k24,f1,s2,tf32,nhwc
               n2,c16,3x9x11,k16,f3,p1,d2,nhwc n2,c16,9x17,k16,f3,fp16,nhwc
               n2,c8,19x47,k16,f5,s2,p1x0,tf32,nhwc n2,c69,7x9,k24,f1,tf32
               n2,c69,7x9,k24,f3,p1,tf32,nhwc n3,c70,6x7,k24,f1,fp16 n3,c70,6x7,k24,f3,fp16,nhwc)
cliffless_test(emulated_mma_planes LABELS emulated ENVIRONMENT CLIFFLESS_EMULATED_CARD=sm_86
               COMMAND ${run} --solver mma n3,c72,5x8,k40,f1,fp16 n3,c40,5x8,k40,f1,tf32 n3,c40,5x7,k40,f1,tf32)
cliffless_test(emulated_mma_splits LABELS emulated ENVIRONMENT CLIFFLESS_EMULATED_CARD=sm_86
               COMMAND ${run} --solver mma --with splits=2 --configs 5
               n2,c136,9x8,k100,f1,bf16,nhwc,bias,silu n1,c72,5x7,k70,f3,p1,g2,tf32,alpha=-2,beta=0.5
               n1,c20,7x9,k72,f3,s2,p1,fp16,nhwc,bwd-data n2,c40,5x5,k33,f3,fp32,residual)
cliffless_test(emulated_mma_largest_tile LABELS emulated
               COMMAND ${run} --solver mma --with "positions=256 channels=128"
               n2,c72,9x8,k72,f1,fp16 n2,c40,9x8,k72,f1,tf32 n2,c40,9x8,k72,f1,tf32,nhwc n2,c24,9x8,k72,f2,p1,bf16)
cliffless_test(emulated_gradient_loads LABELS emulated COMMAND ${run} --solver wgmma-gradient
               n3,c72,9x11,k72,f3x2,s1x2,d2x1,p2x0,fp16,nhwc,bwd-weights
               n2,c8,5x4x7,k8,f3x2x2,s2x1x3,d1x2x1,p1x0x2,bf16,nhwc,bwd-weights
               n2,c24,8x9,k40,f3,p1,bf16,bwd-weights n2,c136,8x9,k24,f1,fp16,bwd-weights)
cliffless_test(emulated_gradient_words LABELS emulated COMMAND ${run} --solver wgmma-gradient --configs 8
               n2,c70,7x11,k137,f1,fp16,bwd-weights n2,c69,5x7,k65,f3,p1,bf16,nhwc,bwd-weights)
cliffless_test(emulated_gradient_tf32 LABELS emulated COMMAND ${run} --solver wgmma-gradient --configs 8
               n2,c72,4x10,k136,f1,tf32,bwd-weights n2,c40,5x7,k100,f3,p1,tf32,nhwc,bwd-weights
               n2,c33,5x7,k37,f3,s2,p1,tf32,bwd-weights n2,c69,5x7,k33,f1,tf32,bwd-weights)
# Some of these seeds misalign a dy whose strides would allow wide copies.
cliffless_test(emulated_gradient_copies LABELS emulated
               COMMAND ${run} --solver wgmma-gradient --with copies_dy=1 --repeats 20
               n2,c16,4x5,k18,f1,tf32,nhwc,y=400:1:100:20,bwd-weights n2,c16,4x5,k19,f1,fp16,nhwc,bwd-weights)
cliffless_test(emulated_wgmma_phase_boxes LABELS emulated COMMAND ${run} --solver wgmma --configs 8 --repeats 2
               n2,c64,8x14,k24,f3,s2,p1,fp16,nhwc,bwd-data n2,c32,4x16,k24,f1,s2,tf32,nhwc,bwd-data,bias
               n1,c24,2x3x8,k32,f2x3x2,s2x3x2,bf16,nhwc,transposed,bias,relu)
cliffless_test(emulated_wgmma_odd_rows LABELS emulated COMMAND ${run} --solver wgmma --configs 6 --repeats 2
               n2,c70,7x11,k40,f1,fp16 n1,c65,9x9,k201,f1,bf16,nhwc,bias n1,c24,6x7,k131,f3,p1,tf32,nhwc)
cliffless_test(emulated_wgmma_columns LABELS emulated COMMAND ${run} --solver wgmma --with weights=2 --repeats 2
               n2,c136,5x7,k72,f3,p1,fp16,nhwc,bwd-data n2,c72,4x8,k40,f1,bf16,bwd-data
               n2,c64,9x12,k40,f3,s2,p1,bf16,nhwc,bwd-data n1,c128,8x6,k24,f4,s2,p1,fp16,nhwc,bwd-data
               n9,c64,22x20,k8,f5x7,s3x2,p1x3,fp16,nhwc,bwd-data)
# float32 parts, on every kind of data.
cliffless_test(emulated_wgmma_parts LABELS emulated
               COMMAND ${run} --solver wgmma --configs 1 --every-style --l2 1e-6 n1,c36,3x4,k9,f1)
cliffless_test(emulated_gradient_parts LABELS emulated
               COMMAND ${run} --solver mma-gradient --configs 1 --every-style --l2 1e-6 n2,c5,4x6,k7,f2,p1,bwd-weights)
# NaN and Inf beside taps that a phase lacks, and beside the end of an image's planes.
cliffless_test(emulated_wgmma_repair LABELS emulated COMMAND ${run} --solver wgmma --image 15 --repeats 3
               n1,c5,7x8,k8,f3,s2,p1,fp16,bwd-data,bias,relu n2,c4,9,k6,f5,s3,g2,transposed,tf32)
cliffless_test(emulated_gradient_image_ends LABELS emulated
               COMMAND ${run} --solver wgmma-gradient --image 15 --configs 3 --repeats 3
               n3,c8,5x8,k8,f3,p1,fp16,bwd-weights n3,c8,5x8,k8,f3,p1,tf32,bwd-weights)
# Each width of copy in both layouts, padding of every kind, depth, bands, and groups that share a warp.
file(STRINGS ../cuda/halo_gradient.txt halo_gradient)
cliffless_test(emulated_halo_gradient LABELS emulated
               COMMAND ${run} --solver mma-halo-gradient --configs 3 --repeats 2 ${halo_gradient})
cliffless_test(emulated_halo_gradient_edges LABELS emulated ENVIRONMENT CLIFFLESS_EMULATED_CARD=sm_86
               COMMAND ${run} --solver mma-halo-gradient --image 15 --repeats 10
               n2,c3,5x6,k4,f3,fp16,bwd-weights n2,c8,4x5,k8,f3,g2,bf16,nhwc,bwd-weights)
# The same for bands, in each direction and mode. NaN and Inf must stay within their groups and windows.
file(STRINGS ../cuda/bands.txt bands)
list(TRANSFORM bands APPEND ,bias,relu OUTPUT_VARIABLE forward)
list(TRANSFORM bands APPEND ,bwd-data OUTPUT_VARIABLE data)
list(TRANSFORM bands APPEND ,bwd-weights OUTPUT_VARIABLE weights)
cliffless_test(emulated_bands LABELS emulated COMMAND ${run} --solver wgmma-band ${bands} ${data})
cliffless_test(emulated_bands_repair LABELS emulated
               COMMAND ${run} --solver wgmma-band --configs 1 --image 15 ${forward} ${data})
cliffless_test(emulated_bands_residual LABELS emulated COMMAND ${run} --solver wgmma-band --repeats 3
               n2,c8,5x24,k40,f3,p1,fp16,bias,residual,silu n1,c24,4x9,k40,f3,p1,bf16,nhwc,residual=-2
               n1,c8,4x9,k10,f3,p1,fp16,nhwc,residual,bwd-data)
cliffless_test(emulated_band_gradient LABELS emulated COMMAND ${run} --solver wgmma-band-gradient ${weights})
cliffless_test(emulated_band_gradient_edges LABELS emulated
               COMMAND ${run} --solver wgmma-band-gradient --configs 1 --image 15 ${weights})
cliffless_test(emulated_band_gradient_copies LABELS emulated
               COMMAND ${run} --solver wgmma-band-gradient --with copies=1 --repeats 2
               n2,c40,5x7,k33,f3,s2,p1,fp16,bwd-weights n1,c40,3x5x6,k40,f3,g10,bf16,bwd-weights)
# Images of every style under weights that fit, so that some tiles are halved and others done again.
file(STRINGS ../cuda/halved.txt halved)
cliffless_test(emulated_halved LABELS emulated
               COMMAND ${run} --solver wgmma-halved --configs 3 --filter 0 --repeats 3 ${halved})
cliffless_test(emulated_halved_styles LABELS emulated
               COMMAND ${run} --solver wgmma-halved --every-style n1,c5,3x4,k3,f1x2,tf32)
file(STRINGS ../cuda/fused.txt fused)
cliffless_test(emulated_fused LABELS emulated COMMAND ${run} --solver wgmma-fused --configs 12 ${fused})
cliffless_test(emulated_fused_drawn LABELS emulated COMMAND ${run} --solver wgmma-fused --kind fused --cases 399)
file(STRINGS ../cuda/statistics.txt statistics)
cliffless_test(emulated_statistics LABELS emulated COMMAND ${run} --solver wgmma-fused --configs 6 --repeats 2 ${statistics})
file(STRINGS ../cuda/halved_fused.txt halved_fused)
cliffless_test(emulated_halved_fused LABELS emulated
               COMMAND ${run} --solver wgmma-halved-fused --configs 3 --filter 0 --repeats 3 ${halved_fused})
file(STRINGS ../cuda/small.txt small)
cliffless_test(emulated_small LABELS emulated COMMAND ${run} --solver mma-small --configs 8 --repeats 2 ${small})
file(STRINGS ../cuda/sliced.txt sliced)
cliffless_test(emulated_sliced_gradient LABELS emulated COMMAND ${run} --solver sliced-gradient --configs 4 ${sliced})
cliffless_test(emulated_sliced_gradient_edges LABELS emulated
               COMMAND ${run} --solver sliced-gradient --image 15 ${sliced})
file(STRINGS ../cuda/thin.txt thin)
cliffless_test(emulated_thin LABELS emulated COMMAND ${run} --solver mma-thin --repeats 3 ${thin}
               ENVIRONMENT CLIFFLESS_EMULATED_CARD=sm_86)
file(STRINGS ../cuda/product.txt product)
cliffless_test(emulated_product LABELS emulated
               COMMAND ${run} --solver wgmma-product --configs 5 --repeats 2 ${product})
file(STRINGS ../cuda/product_pairs.txt pairs)
cliffless_test(emulated_product_pairs LABELS emulated
               COMMAND ${run} --solver wgmma-product --with pairs=1 --repeats 2 ${pairs})
file(STRINGS ../cuda/product_windows.txt windows)
cliffless_test(emulated_product_windows LABELS emulated
               COMMAND ${run} --solver wgmma-product --configs 3 --repeats 2 ${windows})
file(STRINGS product_keeps.txt keeps)
cliffless_test(emulated_product_keeps LABELS emulated COMMAND ${run} --solver wgmma-product --with keeps=1 ${keeps})
file(STRINGS ../cuda/product_splits.txt splits)
cliffless_test(emulated_product_splits LABELS emulated
               COMMAND ${run} --solver wgmma-product --with splits=2 --configs 4 ${splits})
cliffless_test(emulated_gradient_folded_taps LABELS emulated COMMAND ${run} --solver wgmma-gradient --configs 3
               n2,c32,4x6x8,k24,f2,s2,fp16,nhwc,bwd-weights n2,c8,9x11,k24,f3,bf16,nhwc,bwd-weights
               n2,c16,9x12,k24,f2,s2,tf32,nhwc,bwd-weights,beta=0.5)
# One tile more than the emulated card has multiprocessors.
cliffless_test(emulated_wgmma_tail LABELS emulated COMMAND ${run} --solver wgmma --with tail=64
               n1,c160,39x40,k40,f3,p1,tf32,bias n1,c40,39x40,k320,f3,p1,fp16,nhwc,bwd-data)
