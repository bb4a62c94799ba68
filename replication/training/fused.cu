// A whole epoch of training in one kernel, with one thread block for each run.
//
// It computes what ensemble.py and optimisers.py compute; fused.py defines `real`, THREADS and WARP,
// and mirrors the structs. A signal is (width, batch), and the lanes of a warp run along the batch.

enum Normalisation { NONE, BATCH, LAYER };
enum Nonlinearity { RELU, SELU, TANH, SIGMOID, EVEN_TANH, GAUSSIAN, SQUARE, ODD_SQUARE };
enum Mode { VALIDATE, SGD, ADAM };

struct Parameter { real *values, *means, *squares; };  // each (runs, size); the last two for Adam
struct Layer { Parameter weights, biases; long long inputs, outputs; };

struct Job {
  const Layer* layers;
  const real *projection, *examples, *step_sizes;  // examples is (features, count), in epoch order
  const long long* labels;
  real *adam_steps, *mistakes, *scratch;
  int mode, depth, count, batches, widest, pitch, normalisation, nonlinearity, skips_normalisation;
  double skip_strength, output_scale, epsilon, dilation, shift, scale, offset, slope;
};

struct Matrix {
  real* data;
  int row_stride, column_stride;
  __device__ real& operator()(int row, int column) const {
    return data[row * row_stride + column * column_stride];
  }
  __device__ Matrix transposed() const { return {data, column_stride, row_stride}; }
};

// ---------------------------------------------------------------------------------------------
// Block-wide operations. Each ends in a barrier, so the next may read whatever it wrote.

constexpr int TILE = 4, WARPS = THREADS / WARP;

template <int LANES>
__device__ real sum_lanes(real value) {
  for (int gap = LANES / 2; gap > 0; gap /= 2) value += __shfl_xor_sync(~0u, value, gap);
  return value;
}

template <class Visit>
__device__ void for_each(int rows, int n, Visit visit) {
  for (int row = threadIdx.x / WARP; row < rows; row += WARPS) {
#pragma unroll 4
    for (int column = threadIdx.x % WARP; column < n; column += WARP) visit(row, column);
  }
  __syncthreads();
}

// Hands each entry of a·b to `store`, for a (rows, inner) and a signal b (inner, n).
template <class Store>
__device__ void multiply(Matrix a, Matrix b, int rows, int inner, int n, Store store) {
  const int across = (n + TILE * WARP - 1) / (TILE * WARP), down = (rows + TILE - 1) / TILE;
  for (int tile = threadIdx.x / WARP; tile < across * down; tile += WARPS) {
    const int top = tile / across * TILE, left = tile % across * TILE * WARP + threadIdx.x % WARP;
    real sums[TILE][TILE] = {};
#pragma unroll 2
    for (int k = 0; k < inner; k++)
      for (int r = 0; r < TILE; r++)
        for (int c = 0; c < TILE; c++)
          sums[r][c] += a(min(top + r, rows - 1), k) * b(k, min(left + c * WARP, n - 1));
#pragma unroll
    for (int e = 0; e < TILE * TILE; e++) {
      const int row = top + e / TILE, column = left + e % TILE * WARP;
      if (row < rows && column < n) store(row, column, sums[e / TILE][e % TILE]);
    }
  }
  __syncthreads();
}

// Hands each entry of a·bᵀ to `store`, for signals a (rows, n) and b (columns, n).
template <class Store>
__device__ void correlate(Matrix a, Matrix b, int rows, int columns, int n, Store store) {
  const int across = (columns + TILE - 1) / TILE, down = (rows + TILE - 1) / TILE;
  for (int tile = threadIdx.x / WARP; tile < across * down; tile += WARPS) {
    const int top = tile % down * TILE, left = tile / down * TILE, lane = threadIdx.x % WARP;
    real sums[TILE][TILE] = {};
#pragma unroll 2
    for (int k = lane; k < n; k += WARP)
      for (int r = 0; r < TILE; r++)
        for (int c = 0; c < TILE; c++)
          sums[r][c] += a(min(top + r, rows - 1), k) * b(min(left + c, columns - 1), k);
    for (int r = 0; r < TILE; r++)
      for (int c = 0; c < TILE; c++) sums[r][c] = sum_lanes<WARP>(sums[r][c]);
    for (int e = lane; e < TILE * TILE; e += WARP) {
      real sum = 0;  // chosen without indexing by e, which would move `sums` out of registers
      for (int i = 0; i < TILE * TILE; i++) sum = i == e ? sums[i / TILE][i % TILE] : sum;
      const int row = top + e / TILE, column = left + e % TILE;
      if (row < rows && column < columns) store(row, column, sum);
    }
  }
  __syncthreads();
}

// Normalises each row of z in place, with LANES threads to a row, and keeps its 1/σ.
template <int LANES>
__device__ void normalise(Matrix z, real* inverse_sigmas, int rows, int length, real epsilon) {
  const int lane = threadIdx.x % LANES;
  for (int row = threadIdx.x / LANES; row < rows; row += THREADS / LANES) {
    real sum = 0, squares = 0;
    for (int k = lane; k < length; k += LANES) sum += z(row, k);
    const real mean = sum_lanes<LANES>(sum) / length;
    for (int k = lane; k < length; k += LANES) squares += (z(row, k) - mean) * (z(row, k) - mean);
    const real inverse_sigma = 1 / sqrt(sum_lanes<LANES>(squares) / length + epsilon);
    for (int k = lane; k < length; k += LANES) z(row, k) = (z(row, k) - mean) * inverse_sigma;
    if (lane == 0) inverse_sigmas[row] = inverse_sigma;
  }
  __syncthreads();
}

// g ← (g − mean g − s · mean(g·s)) / σ, along each row.
template <int LANES>
__device__ void unnormalise(Matrix g, Matrix s, const real* inverse_sigmas, int rows, int length) {
  const int lane = threadIdx.x % LANES;
  for (int row = threadIdx.x / LANES; row < rows; row += THREADS / LANES) {
    real sum = 0, along = 0;
    for (int k = lane; k < length; k += LANES) sum += g(row, k), along += g(row, k) * s(row, k);
    sum = sum_lanes<LANES>(sum) / length, along = sum_lanes<LANES>(along) / length;
    const real inverse_sigma = inverse_sigmas[row];
    for (int k = lane; k < length; k += LANES)
      g(row, k) = (g(row, k) - sum - s(row, k) * along) * inverse_sigma;
  }
  __syncthreads();
}

// ---------------------------------------------------------------------------------------------
// The network.

struct Point { real value, slope; };

__device__ Point nonlinearity(int kind, real u) {
  const real sign = (u > 0) - (u < 0);
  const real selu_scale = 1.0507009873554805, selu_floor = selu_scale * real(1.6732632423543772);
  real y;
  switch (kind) {
    case RELU: return {u < 0 ? 0 : u, real(u > 0)};
    case SELU:
      if (u > 0) return {selu_scale * u, selu_scale};
      return {selu_floor * expm1(u), selu_floor * exp(u)};
    case TANH: return y = tanh(u), Point{y, 1 - y * y};
    case SIGMOID: return y = 1 / (1 + exp(-u)), Point{y, y * (1 - y)};
    case EVEN_TANH: return y = tanh(u), Point{fabs(y), sign * (1 - y * y)};
    case GAUSSIAN: return y = real(0.3989422804014327) * exp(-u * u / 2), Point{y, -u * y};
    case SQUARE: return {u * u, 2 * u};
    default: return {u * fabs(u), 2 * fabs(u)};
  }
}

// One run's view of the job, for one batch of n examples.
struct Pass {
  const Job& job;
  Matrix examples;
  const long long* labels;
  int n;

  // Scratch is a row of slots: three for each layer, then one for the skip and two for gradients.
  __device__ Matrix slot(int index) const {
    const long long size = job.widest * job.pitch;
    return {job.scratch + (blockIdx.x * (3 * job.depth + 3LL) + index) * size, job.pitch, 1};
  }
  __device__ Matrix input(int l) const { return l ? slot(3 * l) : examples; }
  __device__ Matrix signal(int l) const { return slot(3 * l + 1); }  // what the activation sees
  __device__ real* inverse_sigmas(int l) const { return slot(3 * l + 2).data; }
  __device__ Matrix skip() const { return slot(3 * job.depth); }
  __device__ Matrix gradient(int l) const { return slot(3 * job.depth + 1 + l % 2); }
  __device__ Matrix projection() const { return {(real*)job.projection, inputs(job.depth - 1), 1}; }

  __device__ int inputs(int l) const { return job.layers[l].inputs; }
  __device__ int outputs(int l) const { return job.layers[l].outputs; }
  __device__ bool is_junction(int l) const { return job.skip_strength > 0 && l % 2 == 0; }
  __device__ Matrix weights(int l) const {
    return {job.layers[l].weights.values + blockIdx.x * inputs(l) * outputs(l), inputs(l), 1};
  }

  __device__ Point activation(real s) const {
    const real dilation = job.dilation, scale = job.scale, slope = job.slope;
    const Point tau = nonlinearity(job.nonlinearity, dilation * s + real(job.shift));
    return {scale * tau.value + real(job.offset) + slope * s, scale * dilation * tau.slope + slope};
  }

  __device__ void forward() const {
    const real strength = job.skip_strength;
    for (int l = 0; l < job.depth; l++) {
      const int width = outputs(l);
      const bool last = l == job.depth - 1, junction = is_junction(l);
      const Matrix s = signal(l), carried = skip(), next = input(l + 1);
      const real* biases = job.layers[l].biases.values + blockIdx.x * width;

      multiply(weights(l), input(l), width, inputs(l), n, [&](int j, int b, real z) {
        if (job.normalisation != BATCH) z += biases[j];
        if (junction && !last) carried(j, b) = z = l ? z + strength * carried(j, b) : z;
        s(j, b) = z;
      });
      if (junction && last)
        multiply(projection(), carried, width, inputs(l), n,
                 [&](int j, int b, real projected) { s(j, b) += strength * projected; });

      if (job.normalisation == BATCH) normalise<WARP>(s, inverse_sigmas(l), width, n, job.epsilon);
      if (job.normalisation == LAYER)
        normalise<1>(s.transposed(), inverse_sigmas(l), n, width, job.epsilon);

      if (!last)
        for_each(width, n, [&](int j, int b) {
          const real value = s(j, b);
          if (junction && !job.skips_normalisation) carried(j, b) = value;
          next(j, b) = activation(value).value;
        });
    }
  }

  __device__ void count_mistakes() const {
    const Matrix output = signal(job.depth - 1);
    for_each(1, n, [&](int, int b) {
      int best = 0;
      real poison = 0;  // 0·∞ is NaN too
      for (int j = 0; j < outputs(job.depth - 1); j++) {
        best = output(j, b) > output(best, b) ? j : best;
        poison += 0 * output(j, b);
      }
      atomicAdd(job.mistakes + blockIdx.x, real(best != labels[b]) + poison);
    });
  }

  // `factor` times the gradient of the mean output-scaled cross-entropy.
  __device__ void seed_gradient(real factor) const {
    const int classes = outputs(job.depth - 1);
    const Matrix output = signal(job.depth - 1), g = gradient(job.depth - 1);
    const real scale = job.output_scale;
    for_each(classes, n, [&](int j, int b) {
      real top = output(0, b), total = 0;
      for (int k = 1; k < classes; k++) top = fmax(top, output(k, b));
      for (int k = 0; k < classes; k++) total += exp((output(k, b) - top) / scale);
      const real probability = exp((output(j, b) - top) / scale) / total;
      g(j, b) = (probability - (j == labels[b])) / (scale * n) * factor;
    });
  }

  // Calls update(parameter, index, gradient) once a layer's weights are no longer needed.
  template <class Update>
  __device__ void backward(Update update) const {
    const real strength = job.skip_strength;
    for (int l = job.depth - 1; l >= 0; l--) {
      const int width = outputs(l), fan_in = inputs(l);
      const bool last = l == job.depth - 1, junction = is_junction(l);
      const Matrix g = gradient(l), s = signal(l), carried = skip();

      if (junction && !last && !job.skips_normalisation)
        for_each(width, n, [&](int j, int b) { g(j, b) += strength * carried(j, b); });
      if (job.normalisation == BATCH) unnormalise<WARP>(g, s, inverse_sigmas(l), width, n);
      if (job.normalisation == LAYER)
        unnormalise<1>(g.transposed(), s.transposed(), inverse_sigmas(l), n, width);
      if (junction && !last)
        for_each(width, n, [&](int j, int b) {
          if (job.skips_normalisation) g(j, b) += strength * carried(j, b);
          carried(j, b) = g(j, b);
        });
      if (junction && last)
        multiply(projection().transposed(), g, fan_in, width, n,
                 [&](int i, int b, real sum) { carried(i, b) = sum; });

      if (l > 0) {
        const Matrix below = gradient(l - 1), t = signal(l - 1);
        multiply(weights(l).transposed(), g, fan_in, width, n,
                 [&](int i, int b, real sum) { below(i, b) = sum; });
        for_each(fan_in, n, [&](int i, int b) { below(i, b) *= activation(t(i, b)).slope; });
      }

      const Layer& layer = job.layers[l];
      if (job.normalisation != BATCH)
        for (int j = threadIdx.x / WARP; j < width; j += WARPS) {
          real sum = 0;
          for (int b = threadIdx.x % WARP; b < n; b += WARP) sum += g(j, b);
          sum = sum_lanes<WARP>(sum);
          if (threadIdx.x % WARP == 0) update(layer.biases, blockIdx.x * width + j, sum);
        }
      correlate(g, input(l), width, fan_in, n, [&](int j, int i, real sum) {
        update(layer.weights, (blockIdx.x * width + j) * fan_in + i, sum);
      });
    }
  }
};

extern "C" __global__ void __launch_bounds__(THREADS, 2) epoch(const __grid_constant__ Job job) {
  const real step_size = job.step_sizes[blockIdx.x];
  double steps = job.mode == ADAM ? job.adam_steps[blockIdx.x] : 0;

  for (int batch = 0, first = 0; batch < job.batches; batch++) {
    const int n = job.count / job.batches + (batch < job.count % job.batches);
    const Pass pass{job, {(real*)job.examples + first, job.count, 1}, job.labels + first, n};
    first += n;

    pass.forward();
    if (job.mode == VALIDATE) {
      pass.count_mistakes();
      continue;
    }
    steps++;
    const real rate = step_size / (1 - pow(0.9, steps)), correction = sqrt(1 - pow(0.999, steps));
    pass.seed_gradient(job.mode == SGD ? step_size : 1);
    pass.backward([&](const Parameter& parameter, int i, real gradient) {
      real step = gradient;
      if (job.mode == ADAM) {
        const real mean = parameter.means[i] += real(0.1) * (gradient - parameter.means[i]);
        const real square = real(0.999) * parameter.squares[i] + real(0.001) * gradient * gradient;
        parameter.squares[i] = square;
        step = rate * mean / (sqrt(square) / correction + real(1e-8));
      }
      parameter.values[i] -= step;
    });
  }
  if (job.mode == ADAM && threadIdx.x == 0) job.adam_steps[blockIdx.x] = steps;
}
