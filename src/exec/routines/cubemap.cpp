#include "exec/routines/cubemap.hpp"

#include <cmath>

namespace softwarp::exec {
namespace {

// The axes along which a face's u and v grow, and their signs.
struct Face {
  unsigned u_axis;
  int u_sign;
  unsigned v_axis;
  int v_sign;
};
constexpr Face kFaces[kCubeFaces] = {{2, -1, 1, -1}, {2, 1, 1, -1}, {0, 1, 2, 1},
                                     {0, 1, 2, -1},  {0, 1, 1, -1}, {0, -1, 1, -1}};

// The last of equals.
unsigned major_axis(const Vector& direction) {
  const unsigned axis = std::abs(direction[1]) >= std::abs(direction[0]) ? 1 : 0;
  return std::abs(direction[2]) >= std::abs(direction[axis]) ? 2 : axis;
}

// Where a direction meets the cube of width 1 around the origin.
Vector on_cube(Vector direction) {
  const double width = 2 * std::abs(direction[major_axis(direction)]);
  for (double& part : direction) part = width == 0 ? 0 : part / width;
  return direction;
}

}  // namespace

FacePoint project(const Vector& direction) {
  const unsigned axis = major_axis(direction);
  const unsigned index = 2 * axis + (direction[axis] < 0);
  const Face& face = kFaces[index];
  const Vector point = on_cube(direction);
  return {index, face.u_sign * point[face.u_axis] + 0.5, face.v_sign * point[face.v_axis] + 0.5};
}

Vector direction(const FacePoint& point) {
  const Face& face = kFaces[point.face];
  Vector result;
  result[point.face / 2] = point.face % 2 == 0 ? 0.5 : -0.5;
  result[face.u_axis] = face.u_sign * (point.u - 0.5);
  result[face.v_axis] = face.v_sign * (point.v - 0.5);
  return result;
}

Vector step_on_cube(const Vector& from, const Vector& to) {
  Vector step = moved(on_cube(to), on_cube(from), -1);
  const unsigned old_axis = major_axis(from);
  const unsigned new_axis = major_axis(to);
  if (new_axis != old_axis) {
    step[new_axis] += std::copysign(step[old_axis], to[new_axis]);
    step[old_axis] = 0;
  }
  return step;
}

}  // namespace softwarp::exec
