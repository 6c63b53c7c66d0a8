/* The parts of the runtime to build. A model that needs a part set to 0 is refused with EDGEFS_UNSUPPORTED. */
#ifndef EDGEFS_CONFIG_H
#define EDGEFS_CONFIG_H

#ifndef EDGEFS_WITH_TREES /* tree, forest */
#define EDGEFS_WITH_TREES 1
#endif
#ifndef EDGEFS_WITH_NEIGHBOURS /* knn */
#define EDGEFS_WITH_NEIGHBOURS 1
#endif
#ifndef EDGEFS_WITH_GAUSSIANS /* bayes, qda */
#define EDGEFS_WITH_GAUSSIANS 1
#endif
#ifndef EDGEFS_WITH_NETWORK /* linear, mlp */
#define EDGEFS_WITH_NETWORK 1
#endif
#ifndef EDGEFS_WITH_KERNELS /* svm */
#define EDGEFS_WITH_KERNELS 1
#endif
#ifndef EDGEFS_WITH_BANDS /* spectral features */
#define EDGEFS_WITH_BANDS 1
#endif

#endif
