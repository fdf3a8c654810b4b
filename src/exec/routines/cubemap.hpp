// Between directions and the faces of a cubemap, which are +x, -x, +y, -y, +z and -z.
#pragma once

#include <array>

namespace softwarp::exec {

constexpr unsigned kCubeFaces = 6;

using Vector = std::array<double, 3>;

// The coordinates run from 0 to 1 across the face.
struct FacePoint {
  unsigned face;
  double u;
  double v;
};

FacePoint project(const Vector& direction);
Vector direction(const FacePoint& point);

// How far a change of direction moves a point over the unfolded cube, in faces' widths along the cube's axes.
Vector step_on_cube(const Vector& direction, const Vector& change);

}  // namespace softwarp::exec
