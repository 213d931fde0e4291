#include "check.h"
#include "trace/names.h"

static char *short_name_of(const char *name)
{
    char *full = demangle(name), *brief = shorten_kernel_name(full);
    free(full);
    return brief;
}

TEST(only_mangled_names_are_demangled)
{
    assert_owned_text(demangle("_Z7softmaxPfS_ii"), "softmax(float*, float*, int, int)");
    assert_owned_text(demangle("_copy_page_indices_kernel"), "_copy_page_indices_kernel");
    assert_owned_text(demangle("_Z7soft"), "_Z7soft");
    assert_owned_text(demangle("i"), "i"); /* as a type, it would be "int" */
}

TEST(short_names_keep_what_tells_kernels_apart)
{
    static const char *const cases[][2] = {
        {"_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEESt5arrayIPcLm1EEEEv"
         "iT0_T1_",
         "vectorized_elementwise_kernel<4, FillFunctor<float>, array<char*, 1ul>>"},
        {"_ZN2at6native29vectorized_elementwise_kernelILi4EZZZNS0_17rsqrt_kernel_cudaERNS_18TensorI"
         "teratorBaseEENKUlvE0_clEvENKUlvE0_clEvEUlfE_St5arrayIPcLm2EEEEviT0_T1_",
         "vectorized_elementwise_kernel<4, rsqrt_kernel_cuda, array<char*, 2ul>>"},
        {"void at::native::(anonymous namespace)::layer_norm_grad_input_kernel<float, float>(float "
         "const*, float*, int)",
         "layer_norm_grad_input_kernel<float, float>"},
        {"void (anonymous namespace)::multimem_all_reduce_kernel<c10::BFloat16, "
         "16>(c10::BFloat16*, unsigned long)",
         "multimem_all_reduce_kernel<BFloat16, 16>"},
        {"void cask_cudnn::computeOffsetsKernel<false, false>(cask_cudnn::ComputeOffsetsParams)",
         "computeOffsetsKernel<false, false>"},
        {"_ZN7cutlass6KernelI52cutlass_80_tensorop_s1688gemm_128x128_16x5_nn_align4EEvNT_6ParamsE",
         "Kernel<cutlass_80_tensorop_s1688gemm_128x128_16x5_nn_align4>"},
        {"nvjet_tst_144x128_64x6_2x1_v_bz_bias_TNN", "nvjet_tst_144x128_64x6_2x1_v_bz_bias_TNN"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_owned_text(short_name_of(cases[i][0]), cases[i][1]);
}

TEST(words_that_start_like_qualifiers_stay_whole)
{
    assert_owned_text(shorten_kernel_name("void constant_pad<float>(float const*)"),
                      "constant_pad<float>");
    assert_owned_text(shorten_kernel_name("void k<int const, constants::A, volatile_t>(int)"),
                      "k<int, A, volatile_t>");
}

TEST(function_names_keep_their_namespaces)
{
    assert_owned_text(shorten_function_name("at::_ops::mm::call(at::Tensor const&)"),
                      "at::_ops::mm::call");
    assert_owned_text(shorten_function_name("void at::gemm<c10::Half>(char) [clone .cold]"),
                      "at::gemm");
    assert_owned_text(shorten_function_name("torch::Node::operator()(int) const"),
                      "torch::Node::operator()");
}

TEST(names_of_several_kilobytes_are_demangled)
{
    struct bytes name = {0};
    bytes_append_text(&name, "_ZN7cutlass13device_kernelI");
    for (int i = 0; i < 300; i++)
        bytes_append_text(&name, "N4cute1CILi64EEE");
    bytes_append_text(&name, "EEvv");
    char *brief = short_name_of(bytes_as_text(&name));
    assert_contains(brief, "device_kernel<C<64>, ");
    assert_int_equal(count_occurrences(brief, "C<64>"), 300);
    free(brief);
    vector_free(&name);
}

TEST(any_jumble_shortens_to_something_no_longer)
{
    static const char *const parts[] = {"<",  "<<<<<<<<", ">",        "(",      ")",
                                        "::", "{",        "}",        "[abi:",  " ",
                                        ",",  "a",        "operator", " const", "operator()"};
    for (int round = 0; round < 5000; round++) {
        struct bytes name = {0};
        for (int64_t left = random_between(1, 80); left > 0; left--)
            bytes_append_text(&name, parts[random_between(0, COUNT_OF(parts) - 1)]);
        char *brief =
            (round % 2 ? shorten_kernel_name : shorten_function_name)(bytes_as_text(&name));
        assert_in_range(strlen(brief), 1, name.count);
        free(brief);
        vector_free(&name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(only_mangled_names_are_demangled),
        CASE(short_names_keep_what_tells_kernels_apart),
        CASE(words_that_start_like_qualifiers_stay_whole),
        CASE(function_names_keep_their_namespaces),
        CASE(names_of_several_kilobytes_are_demangled),
        CASE(any_jumble_shortens_to_something_no_longer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
