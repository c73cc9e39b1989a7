// Ordinary GPU-style kernels, not tuned for CPUs. Each "// ---" section is built alone.
// INDEX is int or long: the runtimes are faster with one or the other, kernel by kernel.

// --- bitonic
// Sorts each run of 256 keys.
kernel void bitonic(global const int *keys, global int *sorted) {
    local int part[256];
    INDEX t = get_local_id(0), i = get_global_id(0);
    part[t] = keys[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 2; k <= 256; k <<= 1) {
        for (int j = k >> 1; j > 0; j >>= 1) {
            INDEX partner = t ^ j;
            if (partner > t) {
                int a = part[t], b = part[partner];
                if ((a > b) == ((t & k) == 0)) {
                    part[t] = b;
                    part[partner] = a;
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }
    sorted[i] = part[t];
}

// --- convolve
// A 5x5 filter with clamped edges, in work-groups of 8x8.
kernel void convolve(int height, int width, global const float *image, global const float *taps,
                     global float *out) {
    INDEX x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height) return;
    float sum = 0.0f;
    for (int dy = 0; dy < 5; dy++) {
        for (int dx = 0; dx < 5; dx++) {
            INDEX row = min(max(y + dy - 2, (INDEX)0), (INDEX)height - 1);
            INDEX col = min(max(x + dx - 2, (INDEX)0), (INDEX)width - 1);
            sum += taps[dy * 5 + dx] * image[row * width + col];
        }
    }
    out[y * width + x] = sum;
}

// --- fft
// A Stockham transform of 512 points in each work-group of 256.
kernel void fft(global const float *x, global float *out) {
    local float re[512], im[512];
    INDEX t = get_local_id(0), base = get_group_id(0) * 512;
    for (int j = t; j < 512; j += 256) {
        re[j] = x[2 * (base + j)];
        im[j] = x[2 * (base + j) + 1];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int span = 1; span < 512; span <<= 1) {
        INDEX k = t & (span - 1);
        float angle = -3.14159265358979f * k / span;
        float c = cos(angle), s = sin(angle);
        float ar = re[t], ai = im[t];
        float br = re[t + 256] * c - im[t + 256] * s, bi = re[t + 256] * s + im[t + 256] * c;
        barrier(CLK_LOCAL_MEM_FENCE);
        INDEX j = 2 * t - k;
        re[j] = ar + br;
        im[j] = ai + bi;
        re[j + span] = ar - br;
        im[j + span] = ai - bi;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int j = t; j < 512; j += 256) {
        out[2 * (base + j)] = re[j];
        out[2 * (base + j) + 1] = im[j];
    }
}

// --- bfs
// One bottom-up step: an unvisited node joins the next level if it has a neighbour in this one.
kernel void bfs(int n, int depth, global const int *starts, global const int *edges,
                global const int *levels, global int *next) {
    INDEX node = get_global_id(0);
    if (node >= n) return;
    int level = levels[node];
    if (level < 0) {
        for (int e = starts[node]; e < starts[node + 1]; e++) {
            if (levels[edges[e]] == depth) {
                level = depth + 1;
                break;
            }
        }
    }
    next[node] = level;
}

// --- monte_carlo
// Counts the random points that fall in the unit circle, with a xorshift generator for each item.
uint xorshift(uint state) {
    state ^= state << 13;
    state ^= state >> 17;
    return state ^ (state << 5);
}

kernel void monte_carlo(int n, int draws, global int *hits) {
    INDEX i = get_global_id(0);
    if (i >= n) return;
    uint state = (uint)i * 2654435761u + 1u;
    int count = 0;
    for (int d = 0; d < draws; d++) {
        state = xorshift(state);
        float x = (float)(state >> 8) * 0x1p-24f;
        state = xorshift(state);
        float y = (float)(state >> 8) * 0x1p-24f;
        if (x * x + y * y <= 1.0f) count++;
    }
    hits[i] = count;
}

// --- particles
// Points of three coordinates fall, and bounce off the walls of the unit box.
kernel void particles(int n, float dt, global const float *position, global const float *velocity,
                      global float *moved, global float *kicked) {
    INDEX i = get_global_id(0);
    if (i >= n) return;
    for (int axis = 0; axis < 3; axis++) {
        float v = velocity[3 * i + axis];
        if (axis == 2) v -= 9.8f * dt;
        float p = position[3 * i + axis] + v * dt;
        if (p < 0.0f || p > 1.0f) {
            p = p < 0.0f ? -p : 2.0f - p;
            v = -0.9f * v;
        }
        moved[3 * i + axis] = p;
        kicked[3 * i + axis] = v;
    }
}

// --- warp_dot
// Each sub-group of 32 multiplies one row by a vector, and sums by shuffles.
__attribute__((intel_reqd_sub_group_size(32)))
kernel void warp_dot(int width, global const float *matrix, global const float *x, global float *y) {
    INDEX row = get_global_id(0) / 32, lane = get_local_id(0) % 32;
    float sum = 0.0f;
    for (INDEX j = lane; j < width; j += 32) sum += matrix[row * width + j] * x[j];
    for (int distance = 16; distance > 0; distance >>= 1) sum += sub_group_shuffle_xor(sum, distance);
    if (lane == 0) y[row] = sum;
}

// --- kepler
// Solves Kepler's equation by Newton's method, in double precision.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
kernel void kepler(int n, global const double *mean, global const double *eccentricity,
                   global double *anomaly) {
    INDEX i = get_global_id(0);
    if (i >= n) return;
    double m = mean[i], e = eccentricity[i], x = m;
    for (int round = 0; round < 20; round++) {
        double step = (x - e * sin(x) - m) / (1.0 - e * cos(x));
        x -= step;
        if (fabs(step) < 1e-12) break;
    }
    anomaly[i] = x;
}

// --- sobel
// The edge strength of an 8-bit RGB image.
int luma(global const uchar *image, INDEX pixel) {
    return (77 * image[3 * pixel] + 150 * image[3 * pixel + 1] + 29 * image[3 * pixel + 2]) >> 8;
}

kernel void sobel(int height, int width, global const uchar *image, global uchar *edges) {
    INDEX x = get_global_id(0), y = get_global_id(1), i = y * width + x;
    if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
    int nw = luma(image, i - width - 1), n = luma(image, i - width), ne = luma(image, i - width + 1);
    int w = luma(image, i - 1), e = luma(image, i + 1);
    int sw = luma(image, i + width - 1), s = luma(image, i + width), se = luma(image, i + width + 1);
    int across = ne + 2 * e + se - nw - 2 * w - sw, down = sw + 2 * s + se - nw - 2 * n - ne;
    edges[i] = min((int)(abs(across) + abs(down)), 255);
}

// --- smooth
// A moving average of 15, in work-groups of 100; n is a multiple of 100.
kernel void smooth(int n, global const float *x, global float *out) {
    local float window[114];
    INDEX t = get_local_id(0), i = get_global_id(0);
    window[t + 7] = x[i];
    if (t < 7) {
        window[t] = i >= 7 ? x[i - 7] : 0.0f;
        window[t + 107] = i + 100 < n ? x[i + 100] : 0.0f;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0.0f;
    for (int k = 0; k < 15; k++) sum += window[t + k];
    out[i] = sum / 15.0f;
}

// --- pool
// The maximum of each 2x2 square, read with a stride of two.
kernel void pool(int height, int width, global const float *image, global float *out) {
    INDEX x = get_global_id(0), y = get_global_id(1), i = 2 * y * 2 * width + 2 * x;
    if (x >= width || y >= height) return;
    float top = fmax(image[i], image[i + 1]);
    out[y * width + x] = fmax(top, fmax(image[i + 2 * width], image[i + 2 * width + 1]));
}

// --- ragged_matmul
// No size is a multiple of the work-group's, and there are no tiles.
kernel void ragged_matmul(int rows, int inner, int cols, global const float *a,
                          global const float *b, global float *c) {
    INDEX col = get_global_id(0), row = get_global_id(1);
    if (row < rows && col < cols) {
        float sum = 0.0f;
        for (int k = 0; k < inner; k++) sum += a[row * inner + k] * b[k * cols + col];
        c[row * cols + col] = sum;
    }
}
