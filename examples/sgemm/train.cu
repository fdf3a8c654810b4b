// Trains a network with two hidden layers to tell three spirals apart, with the tiled SGEMM for every product.
#include "sgemm.cuh"

constexpr int kInputs = 3, kHidden = 64, kClasses = 3;  // The last input and hidden units are 1, and act as biases.
constexpr int kBatch = 128, kTestBatches = 16;

// The elementwise kernels have a block for each row and a thread for each column.
__device__ int element() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void activate(float* x) { x[element()] = threadIdx.x == kHidden - 1 ? 1 : fmaxf(x[element()], 0); }

__global__ void pass_back(const float* activations, float* errors) {
  if (threadIdx.x == kHidden - 1 || activations[element()] == 0) errors[element()] = 0;
}

// The gradient of the cross-entropy.
__global__ void softmax_errors(const float* scores, const int* labels, float* errors) {
  float sum = 0;
  for (int i = 0; i < kClasses; ++i) sum += expf(fminf(scores[blockIdx.x * kClasses + i] - scores[element()], 30));
  errors[element()] = 1 / sum - (labels[blockIdx.x] == threadIdx.x);
}

__global__ void descend(float* weights, float* momentum, const float* gradient, float rate) {
  const int i = element();
  momentum[i] = 0.9f * momentum[i] + gradient[i];
  weights[i] -= rate * momentum[i];
}

struct Layer {
  Layer(Random& random, int inputs, int outputs)
      : inputs(inputs), outputs(outputs), weights(random.floats(inputs * outputs, std::sqrt(6.f / inputs))) {}

  void forward(const float* x) { sgemm<false, false>(x, weights, values, kBatch, outputs, inputs); }

  void pass_errors_to(Layer& previous) {
    sgemm<false, true>(errors, weights, previous.errors, kBatch, inputs, outputs);
    pass_back<<<kBatch, inputs>>>(previous.values, previous.errors);
  }

  void learn(const float* x, float rate) {
    sgemm<true, false>(x, errors, gradient, inputs, outputs, kBatch);
    descend<<<inputs, outputs>>>(weights, momentum, gradient, rate / kBatch);
  }

  const int inputs, outputs;
  DeviceArray<float> weights;
  DeviceArray<float> gradient{size_t(inputs * outputs)}, momentum{size_t(inputs * outputs)};
  DeviceArray<float> values{size_t(kBatch * outputs)}, errors{size_t(kBatch * outputs)};
};

struct Network {
  explicit Network(Random& random)
      : first(random, kInputs, kHidden), second(random, kHidden, kHidden), last(random, kHidden, kClasses) {}

  void forward(const float* x) {
    first.forward(x);
    activate<<<kBatch, kHidden>>>(first.values);
    second.forward(first.values);
    activate<<<kBatch, kHidden>>>(second.values);
    last.forward(second.values);
  }

  void train(const float* x, const int* labels, float rate) {
    forward(x);
    softmax_errors<<<kBatch, kClasses>>>(last.values, labels, last.errors);
    last.pass_errors_to(second);
    second.pass_errors_to(first);
    last.learn(second.values, rate);
    second.learn(first.values, rate);
    first.learn(x, rate);
  }

  Layer first, second, last;
};

int main(int argc, char** argv) {
  const Options options = start(argc, argv);
  const int steps = options.small ? 40 : 400;
  const float turns = options.small ? 0.3f : 1.25f;

  // Every batch is new, so the last ones are a fair test.
  Random random;
  std::vector<float> points;
  std::vector<int> labels;
  for (int i = 0; i < (steps + kTestBatches) * kBatch; ++i) {
    labels.push_back(random.bits() % kClasses);
    const float radius = random.uniform(0.1f, 1);
    const float angle = 2 * M_PI * (turns * radius + (labels.back() + random.uniform(0, 0.6f)) / kClasses);
    points.insert(points.end(), {2 * radius * std::cos(angle), 2 * radius * std::sin(angle), 1});
  }
  const DeviceArray<float> x(points);
  const DeviceArray<int> y(labels);

  Network network(random);
  const double seconds = seconds_of([&] {
    for (int step = 0; step < steps; ++step) {
      network.train(x + step * kBatch * kInputs, y + step * kBatch, 0.08f * (steps - step) / steps);
    }
  });

  int right = 0;
  for (int batch = steps; batch < steps + kTestBatches; ++batch) {
    network.forward(x + batch * kBatch * kInputs);
    const std::vector<float> scores = network.last.values.read();
    for (int i = 0; i < kBatch; ++i) {
      const float* own = &scores[i * kClasses];
      right += std::max_element(own, own + kClasses) - own == labels[batch * kBatch + i];
    }
  }
  const double accuracy = 100.0 * right / (kTestBatches * kBatch);
  std::printf("%d steps in %.3f s: accuracy %.1f%% on unseen points\n", steps, seconds, accuracy);
  require(accuracy > 95, "the network has not learnt the spirals");
}
