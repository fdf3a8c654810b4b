// Sand, snow and jelly fall into a box. Writes the frames to a file, as one PPM image after another.
#include <unistd.h>

#include "../example.cuh"
#include "picture.cuh"

constexpr int kThreads = 128;
constexpr int kStepsPerFrame = 22;

// Fills the shape for which inside(offset from the centre) holds. A smaller scale shrinks it.
template <typename Inside>
void add_body(std::vector<Particle>& particles, Material material, float3 centre, float3 velocity, float scale,
              Inside inside) {
  constexpr int kSide = 48;  // in half cells
  Random random;
  const float jitter = material == kJelly ? 0.05f : 0.22f;
  for (int i = 0; i < kSide * kSide * kSide; ++i) {
    const float3 site = make_float3(i % kSide, i / kSide % kSide, i / (kSide * kSide)) - splat(kSide / 2);
    const float3 offset = 0.5f * site + jitter * float3{random.uniform(), random.uniform(), random.uniform()};
    if (!inside(1 / scale * offset)) continue;
    // Snow is packed unevenly, and gives way along its seams.
    const float seams = std::sin(offset.x + 0.6f * offset.y) * std::sin(offset.z - 0.5f * offset.y + 1);
    const float dilation = material == kSnow && std::abs(seams) < 0.15f ? 0.15f : 0;
    particles.push_back({centre + offset, velocity, identity(), dilation, material});
  }
}

std::vector<Particle> make_scene(float scale) {
  std::vector<Particle> particles;
  add_body(particles, kSand, {17, 15, 22}, {0.004f, 0, 0}, scale,
           [](float3 p) { return length({p.x, 0, p.z}) < 4.8f && std::abs(p.y) < 9; });
  add_body(particles, kSnow, {62, 21, 26}, {-0.075f, -0.11f, 0.004f}, scale, [](float3 p) { return length(p) < 6.4f; });
  add_body(particles, kJelly, {36, 20, 19}, {}, scale, [](float3 p) {
    const float height = dot(p, {0.2f, 0.15f, 0.968f}), radius = std::sqrt(std::abs(dot(p, p) - height * height));
    return std::hypot(radius - 6.2f, height) < 2.7f;
  });
  return particles;
}

// Means over the particles.
struct Motion {
  double rise = 0, energy = 0;
};

Motion motion_of(const std::vector<Particle>& particles) {
  Motion motion;
  for (const Particle& p : particles) {
    const float3 outside = p.position - clamp(p.position, splat(1), {kWidth - 2, kHeight - 2, kDepth - 2});
    require(length(outside) == 0, "a particle has left the box");
    motion.rise += p.velocity.y / particles.size();
    motion.energy += (dot(p.velocity, p.velocity) / 2 + kGravity * p.position.y) / particles.size();
  }
  return motion;
}

void check_mechanics(int frame, Motion initial, const std::vector<Particle>& particles,
                     const std::vector<float4>& nodes) {
  const Motion now = motion_of(particles);
  double mass = 0;
  for (const float4& node : nodes) mass += node.w;
  require(std::abs(mass / particles.size() - 1) < 1e-5, "the grid's mass is not the particles'");
  require(now.energy < 1.001 * initial.energy, "energy has grown");
  const double fall = (initial.rise - now.rise) / (kGravity * kStepsPerFrame);
  require(frame > 0 || std::abs(fall - 1) < 1e-3, "the bodies do not start in free fall");
}

// Draws over the previous frame, with two pixels to a character.
void show_in_terminal(const std::vector<uchar3>& pixels, int width, int height, bool first) {
  const int step = width / 80, lines = height / (2 * step);
  if (!first) std::printf("\033[%dA", lines);
  for (int line = 0; line < lines; ++line) {
    for (int x = 0; x < width; x += step) {
      const uchar3 top = pixels[2 * line * step * width + x], bottom = pixels[(2 * line + 1) * step * width + x];
      std::printf("\033[38;2;%d;%d;%d;48;2;%d;%d;%dm▀", top.x, top.y, top.z, bottom.x, bottom.y, bottom.z);
    }
    std::puts("\033[0m");
  }
}

int main(int argc, char** argv) {
  const Options options = start(argc, argv, "[FRAMES.ppm]");
  const int frames = options.small ? 2 : 50, width = options.small ? 80 : 640, height = width / 2;
  FILE* film = options.operand ? std::fopen(options.operand, "wb") : nullptr;
  require(film || !options.operand, "the file for the frames cannot be written");

  const std::vector<Particle> scene = make_scene(options.small ? 0.3f : 1);
  const int count = scene.size(), blocks = ceil_div(count, kThreads);
  const Camera camera = {kSamples * width, kSamples * height};
  DeviceArray<Particle> particles(scene);
  DeviceArray<Sums> sums(kNodes);
  DeviceArray<float4> nodes(kNodes);
  DeviceArray<float> light(kShadowWidth * kShadowDepth);
  DeviceArray<Sample> samples(camera.width * camera.height);
  DeviceArray<uchar3> pixels(width * height);

  double simulating = 0, drawing = 0;
  deposit_particles<<<blocks, kThreads>>>(particles, count, sums);
  for (int frame = 0; frame < frames; ++frame) {
    simulating += seconds_of([&] {
      for (int step = 0; step < kStepsPerFrame; ++step) {
        update_nodes<<<ceil_div(kNodes, kThreads), kThreads>>>(sums, nodes);
        advance_particles<<<blocks, kThreads>>>(particles, count, nodes, sums);
      }
    });
    drawing += seconds_of([&] {
      samples.fill_bytes(0xff);
      light_floor<<<ceil_div(kShadowWidth * kShadowDepth, kThreads), kThreads>>>(nodes, light);
      draw_particles<<<blocks, kThreads>>>(particles, count, nodes, camera, samples);
      develop<<<ceil_div(width * height, kThreads), kThreads>>>(samples, light, camera, pixels);
    });
    check_mechanics(frame, motion_of(scene), particles.read(), nodes.read());

    const std::vector<uchar3> picture = pixels.read();
    if (isatty(STDOUT_FILENO)) show_in_terminal(picture, width, height, frame == 0);
    if (film) {
      std::fprintf(film, "P6\n%d %d\n255\n", width, height);
      std::fwrite(picture.data(), sizeof(uchar3), picture.size(), film);
      require(std::fflush(film) == 0 && !std::ferror(film), "a frame could not be written");
    }
  }
  const int steps = frames * kStepsPerFrame;
  std::printf("%d particles, %d steps in %.2f s: %.1f million particle steps a second\n", count, steps, simulating,
              1e-6 * count * steps / simulating);
  std::printf("%d frames of %d x %d drawn in %.2f s\n", frames, width, height, drawing);
  std::puts("Mass is conserved, free fall is right, and energy has not grown");
}
