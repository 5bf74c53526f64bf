// One invocation keeps a tile of the output in registers, so each value that it loads serves a
// whole row or column of the tile. `depth` and `width` count vectors of four.
uint top = i / (width / VECTORS) * ROWS;  // counted through the whole batch
uint column = i % (width / VECTORS) * VECTORS;
uint origin = top / height * depth * 4u * width + column;

T4 sums[ROWS][VECTORS];
for (uint r = 0u; r < ROWS; r++) {
    for (uint v = 0u; v < VECTORS; v++) sums[r][v] = T4(0);
}
for (uint k = 0u; k < depth; k++) {
    T4 across[ROWS];
    for (uint r = 0u; r < ROWS; r++) across[r] = LEFT[(top + r) * depth + k];
    for (uint v = 0u; v < VECTORS; v++) {
        uint at = origin + k * 4u * width + v;
        T4 x = RIGHT[at], y = RIGHT[at + width];
        T4 z = RIGHT[at + 2u * width], w = RIGHT[at + 3u * width];
        for (uint r = 0u; r < ROWS; r++) {
            sums[r][v] += across[r].x * x + across[r].y * y + across[r].z * z + across[r].w * w;
        }
    }
}
for (uint r = 0u; r < ROWS; r++) {
    for (uint v = 0u; v < VECTORS; v++) result[(top + r) * width + column + v] = sums[r][v];
}
