// Between directions and the faces of a cubemap, which are +x, -x, +y, -y, +z and -z.
#pragma once

#include <array>

namespace softwarp::exec {

constexpr unsigned kCubeFaces = 6;

using Vector = std::array<double, 3>;

inline Vector moved(const Vector& from, const Vector& step, double times) {
  return {from[0] + step[0] * times, from[1] + step[1] * times, from[2] + step[2] * times};
}

// The coordinates run from 0 to 1 across the face.
struct FacePoint {
  unsigned face;
  double u;
  double v;
};

FacePoint project(const Vector& direction);
Vector direction(const FacePoint& point);

// The way from one direction to another over the unfolded cube, in faces' widths along the cube's axes.
Vector step_on_cube(const Vector& from, const Vector& to);

}  // namespace softwarp::exec
