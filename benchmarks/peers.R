# The peers in R: Rscript peers.R FUNCTION DATA OUT PATIENCE. It follows worker.py.
arguments <- commandArgs(trailingOnly = TRUE)
input <- function(name) file.path(arguments[2], name)
output <- function(name) file.path(arguments[3], name)
threads <- as.integer(Sys.getenv("OMP_NUM_THREADS"))
now <- function() as.numeric(Sys.time())
measured <- list()

needs <- function(...) {
  for (name in c(...)) {
    if (!suppressMessages(require(name, character.only = TRUE, quietly = TRUE))) quit(status = 3)
  }
  measured$version <<- sprintf('"%s (R %s)"', packageVersion(..1), getRversion())
}

part <- function(name, work) {
  started <- now()
  force(work)
  measured[[name]] <<- now() - started
}

clock <- function(work) {
  file.create(output("running"))
  part("seconds", work)
  file.remove(output("running"))
}

square <- function(name, rows) matrix(readBin(input(name), "double", file.size(input(name)) / 8), ncol = rows)

# The ids are the row numbers, so nothing needs matching.
read_pedigree <- function() {
  rows <- fread(input("pedigree.csv"), na.strings = "0", colClasses = "integer", nThread = threads)
  new("pedigree", sire = rows$sire, dam = rows$dam, label = as.character(rows$id))
}

# pedigreemm's getAInv() forms a dense matrix on the way.
a_inverse <- function(ped) {
  n <- length(ped@sire)
  parent <- c(ped@sire, ped@dam)
  known <- !is.na(parent)
  flow <- Diagonal(n) - sparseMatrix(rep(seq_len(n), 2)[known], parent[known], x = 0.5, dims = c(n, n))
  crossprod(Diagonal(x = 1 / sqrt(Dmat(ped))) %*% flow)
}

animal_model <- function(ped) {
  A_inverse <- a_inverse(ped)
  records <- fread(input("records.csv"), nThread = threads)
  X <- cbind(t(fac2sparse(records$cg)), records$sex == "M")
  Z <- sparseMatrix(seq_len(nrow(X)), records$id, x = 1, dims = c(nrow(X), nrow(A_inverse)))
  W <- cbind(X, Z)
  C <- forceSymmetric(crossprod(W) + bdiag(Diagonal(ncol(X), 0), A_inverse * 40 / 20))
  list(C = C, right = crossprod(W, records$y), fixed = seq_len(ncol(X)))
}

glmmtmb_laplace <- function(response, family) {
  needs("glmmTMB", "data.table")
  clock({
    records <- fread(input("records.csv"), data.table = FALSE, nThread = threads)
    model <- as.formula(paste(response, "~ sex + (1 | sire) + (1 | cg)"))
    fit <- glmmTMB(model, records, family = family, REML = TRUE)
    sires <- ranef(fit)$cond$sire
  })
  list(ebv = sires[[1]])
}

peers <- list(
  glmmtmb_ticks = function() glmmtmb_laplace("ticks", poisson),
  glmmtmb_alive = function() glmmtmb_laplace("cbind(alive, 5 - alive)", binomial),
  # Its usual 13,000 iterations, with parameter expansion, which makes the prior of the standard deviation half normal.
  mcmcglmm_binary = function() {
    needs("MCMCglmm")
    set.seed(1)
    clock({
      records <- transform(read.csv(input("records.csv")), id = factor(id))
      inverse <- inverseA(read.csv(input("pedigree.csv"), na.strings = "0")[c("id", "dam", "sire")])$Ainv
      prior <- list(R = list(V = 1, fix = 1), G = list(list(V = 1, nu = 1000, alpha.mu = 0, alpha.V = 1)))
      fit <- MCMCglmm(ill ~ sex, ~id, family = "threshold", data = records, ginverse = list(id = inverse),
                      prior = prior, thin = 1, verbose = FALSE)
    })
    measured$effective <<- unname(coda::effectiveSize(fit$VCV[, "id"]))
    measured$rate <<- measured$effective / measured$seconds
    list(variance = mean(fit$VCV[, "id"]))
  },
  vispedigree = function() {
    needs("visPedigree", "data.table")
    rows <- fread(input("pedigree.csv"), colClasses = "integer", nThread = threads)
    clock(found <- visPedigree:::cpp_calculate_inbreeding(rows$sire, rows$dam))
    list(inbreeding = found$f)
  },
  # Without interference, as ours. The parents' phases are arbitrary, and do not change the mean dosages.
  alphasimr = function() {
    needs("AlphaSimR", "data.table")
    map <- fread(input("map.csv"), data.table = FALSE)
    plan <- as.matrix(fread(input("plan.csv")))
    alleles <- matrix(readBin(input("alleles.u8"), "raw", file.size(input("alleles.u8"))), ncol = nrow(map))
    by_chromosome <- split(seq_len(nrow(map)), map$chromosome)
    founders <- newMapPop(
      lapply(by_chromosome, function(j) (map$cm[j] - map$cm[j[1]]) / 100),
      lapply(by_chromosome, function(j) matrix(as.integer(alleles[, j]), ncol = length(j)))
    )
    settings <- SimParam$new(founders)
    settings$nThreads <- threads
    settings$v <- 1
    parents <- newPop(founders, simParam = settings)
    clock(young <- makeCross(parents, plan, nProgeny = 10, simParam = settings))
    dosages <- pullMarkerGeno(young, getGenMap(settings)$id[1:100], simParam = settings)
    list(`mean dosage` = colMeans(dosages))
  },
  inbreeding = function() {
    needs("pedigreemm", "data.table")
    ped <- read_pedigree()
    clock(f <- inbreeding(ped))
    list(inbreeding = f)
  },
  cholmod = function() {
    needs("Matrix", "pedigreemm", "data.table")
    clock({
      equations <- animal_model(read_pedigree())
      part("solving", solution <- solve(Cholesky(equations$C, super = TRUE), equations$right))
    })
    list(ebv = solution[-equations$fixed])
  },
  solve_subset = function() {
    needs("TMB", "Matrix", "pedigreemm", "data.table")
    clock({
      equations <- animal_model(ped <- read_pedigree())
      factor <- Cholesky(equations$C, super = TRUE)
      solution <- solve(factor, equations$right)
      errors <- TMB:::solveSubset(L = factor, diag = TRUE)
    })
    reliability <- 1 - 40 * errors[-equations$fixed] / (20 * (1 + inbreeding(ped)))
    list(ebv = solution[-equations$fixed], reliability = reliability)
  },
  gremlin = function() {
    needs("gremlin", "pedigreemm", "data.table")
    # gremlin spends most of its time on a sparse LU for log|A|, which the pedigree gives at once. We spare it that.
    setClass("pedigreeInverse", contains = "dgCMatrix", slots = c(logdet = "numeric"))
    setMethod("determinant", c("pedigreeInverse", "logical"), function(x, logarithm, ...) list(modulus = x@logdet))
    clock({
      ped <- read_pedigree()
      A_inverse <- as(a_inverse(ped), "generalMatrix")
      dimnames(A_inverse) <- list(ped@label, NULL)
      records <- fread(input("records.csv"), stringsAsFactors = TRUE, data.table = FALSE, nThread = threads)
      records$id <- factor(records$id, seq_along(ped@label), ped@label)
      assign("records", records, globalenv()) # gremlin looks its arguments up by name
      assign("inverses", list(id = new("pedigreeInverse", A_inverse, logdet = -sum(log(Dmat(ped))))), globalenv())
      part("solving", fit <- gremlin(y ~ sex, ~ id + cg, data = records, ginverse = inverses, v = 0))
    })
    list(ebv = fit$grMod$sln[fit$grMod$modMats$nb + seq_along(ped@label)], variances = fit$grMod$thetav)
  },
  # With one plot in a cell, each environment's specific variance is its residual variance.
  glmmtmb_factors = function() {
    needs("glmmTMB")
    clock({
      records <- read.csv(input("records.csv"), colClasses = c(env = "factor", gen = "factor"))
      fit <- glmmTMB(y ~ env + rr(0 + env | gen, d = 2), records, dispformula = ~env, REML = TRUE)
    })
    list(loglik = as.numeric(logLik(fit)))
  },
  spats = function() {
    needs("SpATS")
    clock({
      records <- transform(read.csv(input("records.csv")), gen = factor(gen))
      surface <- ~ PSANOVA(col, row, nseg = c(20, 20))
      fit <- SpATS("y", "gen", genotype.as.random = TRUE, spatial = surface, data = records, control = list(monitoring = 0))
    })
    list(ebv = fit$coeff[levels(records$gen)])
  },
  gaston_g = function() {
    needs("gaston")
    RcppParallel::setThreadOptions(threads)
    clock({
      x <- read.bed.matrix(input("genotypes"), rds = NULL, verbose = FALSE)
      x@mu <- 2 * x@p
      x@sigma <- rep(1, ncol(x))
      standardize(x) <- "mu_sigma"
      G <- GRM(x)
    })
    list(G = G * (ncol(x) - 1) / sum(2 * x@p * (1 - x@p)))
  },
  gaston_reml = function() {
    needs("gaston")
    RcppParallel::setThreadOptions(threads)
    records <- read.csv(input("records.csv"))
    G <- square("G.f64", nrow(records))
    clock(fit <- lmm.diago(records$y, model.matrix(~sex, records), eigen(G, TRUE), verbose = FALSE))
    list(ebv = fit$BLUP_omega, variances = c(fit$tau, fit$sigma2))
  },
  rrblup_reml = function() {
    needs("rrBLUP")
    records <- read.csv(input("records.csv"))
    G <- square("G.f64", nrow(records))
    clock(fit <- mixed.solve(records$y, K = G, X = model.matrix(~sex, records), SE = TRUE))
    list(ebv = fit$u, reliability = 1 - fit$u.SE^2 / (fit$Vu * diag(G)), variances = c(fit$Vu, fit$Ve))
  },
  rrblup_mice = function() {
    needs("rrBLUP")
    records <- read.csv(input("records.csv"))
    coded <- t(square("dosages.f64", nrow(records))) - 1
    clock(fit <- mixed.solve(records$y, K = G <- A.mat(coded, min.MAF = 1e-9), SE = TRUE))
    list(ebv = fit$u, reliability = 1 - fit$u.SE^2 / (fit$Vu * diag(G)), variances = c(fit$Vu, fit$Ve))
  }
)

runs <- list()
repeat {
  answers <- peers[[arguments[1]]]()
  runs[[length(runs) + 1]] <- measured
  seconds <- sapply(runs, `[[`, "seconds")
  if (sum(seconds) >= as.numeric(arguments[4]) || (length(runs) >= 3 && sum(seconds) > 0.3)) break
}
for (name in names(answers)) writeBin(as.double(answers[[name]]), output(paste0(name, ".f64")))
best <- c(runs[[which.min(seconds)]], runs = length(runs))
writeLines(paste0("{", paste0('"', names(best), '": ', best, collapse = ", "), "}"), output("measured.json"))
