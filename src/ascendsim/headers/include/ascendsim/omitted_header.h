// Replaces a missing ATVOSS header in host code. It has no include guard, so that every use leaves a line marker.
namespace Ops::Base {}
namespace AscendC {}
