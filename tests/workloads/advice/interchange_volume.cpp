// Fades a volume, with the outermost index in the innermost loop, and then shades a picture.
#include <cmath>
#include <vector>

#include "common.h"

class Volume
{
    std::vector<float> cells;

  public:
    const int side;
    explicit Volume(int side) : cells(size_t(side) * side * side, 1), side(side) {}
    float &operator()(int x, int y, int z) { return cells[(size_t(z) * side + y) * side + x]; }
};

NOINLINE static void fade(Volume &volume)
{
#ifdef FIXED
    for (int z = 0; z < volume.side; z++)
        for (int y = 0; y < volume.side; y++)
            for (int x = 0; x < volume.side; x++)
#else
    for (int x = 0; x < volume.side; x++)
        for (int y = 0; y < volume.side; y++)
            for (int z = 0; z < volume.side; z++)
#endif
                volume(x, y, z) = volume(x, y, z) * 0.9f + 0.2f;
}

NOINLINE static double shade(double light)
{
    for (int pixel = 0; pixel < 5000000; pixel++)
        light = std::sqrt(light + pixel);
    return light;
}

int main()
{
    Volume volume(270);
    double light = 0;
    for (int frame = 0; frame < 8; frame++) {
        fade(volume);
        light += shade(volume(1, 2, 3));
    }
    printf("%f\n", light);
}
