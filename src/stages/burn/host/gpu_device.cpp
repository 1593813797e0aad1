// An NVIDIA GPU. All its work goes to the default stream, so it is done in the order of the calls.

#include <fmt/format.h>

#include <array>

#include "core/embedded.h"
#include "stages/burn/host/gpu_libraries.h"

namespace shakedown::burn {
namespace {

constexpr int gpu_products_in_a_batch = 32;
constexpr unsigned threads_in_a_block = 256;
constexpr std::uint64_t most_thread_blocks = 2048;
// As much as PyTorch gives cuBLAS on recent GPUs.
constexpr std::uint64_t blas_workspace_words = (std::uint64_t{32} << 20) / sizeof(Word);

int gpu_handle(int index) {
  int device = 0;
  check_cuda(cuda_driver().device(&device, index), fmt::format("find GPU {}", index));
  return device;
}

std::string gpu_text(api::Result (*function)(char*, int, int), int device) {
  std::array<char, 256> text{};
  check_cuda(function(text.data(), static_cast<int>(text.size()) - 1, device),
             "ask what the GPU is");
  return text.data();
}

int gpu_attribute(int attribute, int device) {
  int value = 0;
  check_cuda(cuda_driver().attribute(&value, attribute, device), "ask what the GPU is");
  return value;
}

// NOLINTNEXTLINE(performance-no-int-to-ptr)
void* gpu_pointer(Region region) { return reinterpret_cast<void*>(region.address); }

class GpuDevice final : public Device {
 public:
  GpuDevice(int device, std::string library)
      : library_(std::move(library)),
        board_(gpu_text(cuda_.pci_address, device)),
        number_type_(gpu_attribute(api::capability_major, device) >= 8 ? api::blas_bf16
                                                                       : api::blas_fp16) {
    check_cuda(cuda_.total_memory(&total_bytes_, device), "ask for the GPU's memory");
    check_cuda(cuda_.retain_primary_context(&context_, device), "open the GPU");
    enter();
    api::Module module = nullptr;
    const std::string kernels{embedded_file("src/stages/burn/host/kernels.ptx")};
    check_cuda(cuda_.load_module(&module, kernels.c_str()), "compile the burn's kernels");
    check_cuda(cuda_.find_kernel(&fill_, module, "fill"), "find a kernel");
    check_cuda(cuda_.find_kernel(&inspect_, module, "inspect"), "find a kernel");
    for (api::Event& event : events_) check_cuda(cuda_.create_event(&event, 0), "make a timer");
    sums_ = allocate(std::uint64_t{2} * threads_in_a_block);
  }

  std::uint64_t free_words() override {
    enter();
    std::size_t free_bytes = 0;
    std::size_t total_bytes = 0;
    check_cuda(cuda_.free_memory(&free_bytes, &total_bytes), "ask for the GPU's free memory");
    return free_bytes / sizeof(Word);
  }

  std::uint64_t block_words() const override {
    return std::min<std::uint64_t>(std::uint64_t{512} << 20, total_bytes_ / 16) / sizeof(Word);
  }

  Region allocate(std::uint64_t words) override {
    enter();
    api::DevicePointer address = 0;
    check_cuda(cuda_.allocate(&address, words * sizeof(Word)), "take the GPU's memory");
    return {address, words};
  }

  Region allocate_on_host(std::uint64_t words) override {
    enter();
    board_.move_near();
    void* memory = nullptr;
    check_cuda(
        cuda_.allocate_on_host(&memory, words * sizeof(Word), api::host_memory_for_all_contexts),
        "pin the host's memory");
    return {reinterpret_cast<std::uint64_t>(memory), words};
  }

  // Where this fails the copies go through the host, and their speed tells.
  void reach(Device& other) override {
    enter();
    cuda_.enable_peer(dynamic_cast<GpuDevice&>(other).context_, 0);
  }

  void fill(Region region, const Pattern& pattern) override {
    enter();
    launch(fill_, region, pattern);
    check_cuda(cuda_.wait(nullptr), "write a pattern");
  }

  Inspection inspect(Region region, const Pattern& pattern) override {
    enter();
    clear_sums();
    launch(inspect_, region, pattern);
    return read_sums();
  }

  Seconds copy(Region to, Region from) override {
    // Several, so that the time to start one does not count.
    constexpr int copies = 3;
    enter();
    for (int i = 0; i <= copies; ++i) {
      if (i == 1) mark(0);
      check_cuda(cuda_.copy(to.address, from.address, from.bytes(), nullptr), "copy");
    }
    mark(1);
    check_cuda(cuda_.wait(nullptr), "copy");
    return time_after_mark(0) / copies;
  }

  Batch multiply(const Pattern& left, const Pattern& right) override {
    enter();
    if (blas_ == nullptr) prepare_products();
    launch(fill_, left_, left);
    launch(fill_, right_, right);
    clear_sums();
    const float one = 1;
    const float zero = 0;
    for (std::size_t i = 0; i < gpu_products_in_a_batch; ++i) {
      mark(2 * i);
      // The layout of a linear layer's forward pass.
      check_cublas(
          cublas_.multiply(blas_, api::blas_transposed, api::blas_as_it_is, side_, side_, side_,
                           &one, gpu_pointer(left_), number_type_, side_, gpu_pointer(right_),
                           number_type_, side_, &zero, gpu_pointer(product_), number_type_, side_,
                           api::blas_compute_fp32, api::blas_default_algorithm),
          "multiply");
      mark(2 * i + 1);
      launch(inspect_, product_, {});
    }
    Batch batch{.digest = read_sums().digest,
                .flop = 2.0 * side_ * side_ * side_ * gpu_products_in_a_batch};
    for (std::size_t i = 0; i < gpu_products_in_a_batch; ++i) batch.time += time_after_mark(2 * i);
    return batch;
  }

  Sensors read_sensors() const override { return board_.read_sensors(); }
  ErrorCounts count_errors() const override { return board_.count_errors(); }

 private:
  void enter() const { check_cuda(cuda_.set_context(context_), "turn to the GPU"); }

  void prepare_products() {
    const auto words = [&] { return static_cast<std::uint64_t>(side_) * side_ / 4; };
    while (words() > block_words()) side_ /= 2;
    for (Region* matrix : {&left_, &right_, &product_}) *matrix = allocate(words());
    cublas_ = load_cublas(library_);
    check_cublas(cublas_.create(&blas_), "start cuBLAS");
    const Region workspace = allocate(std::min(blas_workspace_words, block_words()));
    check_cublas(cublas_.set_workspace(blas_, gpu_pointer(workspace), workspace.bytes()),
                 "give cuBLAS its workspace");
  }

  // A kernel reads only as many parameters as it has.
  void launch(api::Kernel kernel, Region region, Pattern pattern) {
    std::array<void*, 6> parameters{&region.address, &region.words, &pattern.seed,
                                    &pattern.keep,   &pattern.flip, &sums_.address};
    const auto blocks =
        static_cast<unsigned>(std::min(most_thread_blocks, region.words / threads_in_a_block + 1));
    check_cuda(cuda_.launch(kernel, blocks, 1, 1, threads_in_a_block, 1, 1, 0, nullptr,
                            parameters.data(), nullptr),
               "start a kernel");
  }

  void clear_sums() const {
    check_cuda(cuda_.fill(sums_.address, 0, sums_.bytes()), "clear the GPU's memory");
  }

  Inspection read_sums() const {
    std::array<Inspection, threads_in_a_block> parts{};
    static_assert(sizeof(Inspection) == 2 * sizeof(Word));
    check_cuda(cuda_.wait(nullptr), "finish the GPU's work");
    check_cuda(cuda_.copy_to_host(parts.data(), sums_.address, sums_.bytes()), "read a result");
    Inspection whole;
    for (const Inspection& part : parts) {
      whole.digest += part.digest;
      whole.wrong_words += part.wrong_words;
    }
    return whole;
  }

  void mark(std::size_t event) const {
    check_cuda(cuda_.record_event(events_.at(event), nullptr), "start a timer");
  }

  Seconds time_after_mark(std::size_t event) const {
    float ms = 0;
    check_cuda(cuda_.elapsed_ms(&ms, events_.at(event), events_.at(event + 1)), "read a timer");
    return Seconds{ms / 1e3};
  }

  const api::Driver& cuda_ = cuda_driver();
  std::string library_;
  GpuBoard board_;
  int number_type_;
  std::size_t total_bytes_ = 0;
  api::Context context_ = nullptr;
  api::Kernel fill_ = nullptr;
  api::Kernel inspect_ = nullptr;
  std::array<api::Event, std::size_t{2} * gpu_products_in_a_batch> events_{};
  Region sums_;

  api::Cublas cublas_;
  api::Blas blas_ = nullptr;
  int side_ = 8192;
  Region left_;
  Region right_;
  Region product_;
};

std::string cublas_version(const api::Cublas& cublas) {
  const auto part = [&](int property) {
    int value = 0;
    check_cublas(cublas.property(property, &value), "ask for the version of cuBLAS");
    return value;
  };
  return fmt::format("{}.{}.{}", part(api::major_version), part(api::minor_version),
                     part(api::patch_level));
}

}  // namespace

Survey survey_gpus() {
  const api::Driver& cuda = cuda_driver();
  int count = 0;
  check_cuda(cuda.device_count(&count), "count the GPUs");
  Survey survey{.library = find_cublas()};
  const std::string version = cublas_version(load_cublas(survey.library));
  for (int index = 0; index < count; ++index) {
    const int device = gpu_handle(index);
    const std::string model = gpu_text(cuda.device_name, device);
    const std::string address = gpu_text(cuda.pci_address, device);
    const GpuBoard board{address};
    survey.devices.push_back(
        {.index = index,
         .name = fmt::format("GPU {}", index),
         .model = model,
         .kind = fmt::format("{} with {} SMs and cuBLAS {}", model,
                             gpu_attribute(api::multiprocessor_count, device), version),
         .uuid = board.uuid(),
         .serial = board.serial(),
         .pci_address = address,
         .why_not = board.why_not_to_burn()});
  }
  return survey;
}

std::unique_ptr<Device> open_gpu(int index, const std::string& library) {
  return std::make_unique<GpuDevice>(gpu_handle(index), library);
}

}  // namespace shakedown::burn
