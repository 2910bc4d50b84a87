// Every command, with its arguments and its help.
#include "bench/bench.h"
#include "campaign/launch/launch.h"
#include "campaign/report/report.h"
#include "cli/command.h"
#include "cli/command_line.h"
#include "math/factoring/attack_costs.h"
#include "math/factoring/audit_plan.h"

namespace pqrsa {
namespace {

void add_key_commands(const Commands& command) {
  command("encrypt", prepare_key_use, "Encrypt a file or pipe",
          "  pqrsa encrypt --key key.pub --in letter --out letter.enc\n  tar c data | pqrsa encrypt --key "
          "key.pub --in - --out data.enc")
      .key("key.pub")
      .needs("--in", kFileType, "What to encrypt; - is stdin")
      .out("The ciphertext; - is stdout")
      .exponent()
      .format()
      .uses_key();
  command("decrypt", prepare_key_use, "Decrypt a file or pipe",
          "  pqrsa decrypt --key key.sec --in letter.enc --out letter\n"
          "  srun --mpi=pmix pqrsa decrypt --key key.sec --in data.enc --out data.tar --run scratch/d")
      .key("key.sec")
      .needs_each("--in", kFileType, "The ciphertext; - is stdin. A batch key takes one for each exponent")
      .needs_each("--out", kOutputType, "What was encrypted; - is stdout")
      .format()
      .uses_key();
  command("encap", prepare_key_use, "Make a shared secret, and its ciphertext",
          "  pqrsa encap --key key.pub --out kem.bin --secret shared.key")
      .key("key.pub")
      .out("The ciphertext")
      .exponent()
      .needs("--secret", kOutputType, "Gets the 32-byte secret")
      .format()
      .uses_key();
  command("decap", prepare_key_use, "Recover a shared secret",
          "  pqrsa decap --key key.sec --in kem.bin --secret shared.key")
      .key("key.sec")
      .needs_each("--in", kFileType, "The ciphertext. A batch key takes one for each exponent")
      .needs_each("--secret", kOutputType, "Gets the 32-byte secret")
      .format()
      .uses_key();
  command("sign", prepare_key_use, "Sign a file or pipe",
          "  pqrsa sign --key key.sec --in letter --out letter.sig")
      .key("key.sec")
      .needs("--in", kFileType, "The message; - is stdin")
      .out("The signature")
      .format()
      .uses_key();
  Command verify = command("verify", prepare_key_use, "Verify a signature",
                           "  pqrsa verify --key key.pub --in letter --signature letter.sig\n"
                           "  pqrsa verify --key key.pub --format nist --in signed --out letter");
  verify.key("key.pub")
      .needs("--in", kFileType, "The message; - is stdin")
      .value("--signature", kFileType, "Its signature");
  verify.value("--out", kOutputType, "With --format nist: gets the message within the signed one");
  verify.format().uses_key();
  command("blind", prepare_key_use, "Ask for a signature without showing the message",
          "  pqrsa blind --key key.pub --in ballot --out request --state private.state")
      .key("key.pub")
      .needs("--in", kFileType, "The message; - is stdin")
      .out("The request, for the signer")
      .needs("--state", kOutputType, "Keep this private, for unblind")
      .uses_key();
  command("blind-sign", prepare_key_use, "Answer a blind request",
          "  pqrsa blind-sign --key key.sec --in request --out reply")
      .key("key.sec")
      .needs("--in", kFileType, "The request")
      .out("The reply")
      .uses_key();
  command("unblind", prepare_key_use, "Turn a reply into a signature",
          "  pqrsa unblind --key key.pub --in reply --state private.state --out ballot.sig")
      .key("key.pub")
      .needs("--in", kFileType, "The reply")
      .needs("--state", kFileType, "From blind")
      .out("The signature")
      .uses_key();
}

void add_cluster_commands(const Commands& command) {
  Command plan =
      command("plan", plan_command, "Forecast making and using a key, and see that it fits",
              "  pqrsa plan --config cluster.toml\n  pqrsa plan --config cluster.toml --job "
              "decrypt --json\n  pqrsa plan --config cluster.toml --uses decrypt=2,sign=1 --like rehearsal\n"
              "  pqrsa plan --config cluster.toml --security 100\n  pqrsa plan --key-size 1MiB");
  plan.value("--job", {}, "Only this job; verify is as encrypt [keygen, encrypt and decrypt]")
      .one_of({"keygen", "encrypt", "decrypt", "sign", "check"});
  plan.toggle("--simulate", "Take the job's real tasks through virtual time; slower, and shows the waits");
  plan.value("--preempt-every", {"TIME"}, "With --simulate, kill each job without warning after this long");
  plan.value("--key", kFileType, "Take the key's size from this file");
  plan.value("--security", {"BITS"}, "Compare sizes of prime, for keys that cost every attack 2^BITS")
      .from_one_to(kMostSecurityBits);
  plan.each_run("--like", "Correct each stage by this finished run or rehearsal; give it once for each run");
  plan.seconds("About how long to measure this machine, for classes with no bench file [5]");
  plan.json().only_settings({"key_size",    "primes",       "prime_bits",   "dummy",
                             "exponent",    "exponents",    "powers",       "sampler",
                             "threads",     "memory",       "scratch",      "kernel",
                             "big_memory",  "big_levels",   "task_time",    "checkpoint_interval",
                             "batch_parts", "batch_primes", "stored_level", "segment_size",
                             "exchange",    "local_size"});
  plan.hiding({"--exponent",       "--exponents",    "--powers",
               "--sampler",        "--kernel",       "--big-memory",
               "--big-levels",     "--task-time",    "--checkpoint-interval",
               "--batch-parts",    "--batch-primes", "--stored-level",
               "--segment-size",   "--local-size",   "--account",
               "--partition",      "--qos",          "--constraint",
               "--sbatch-options", "--modules",      "--mail"});

  command("submit", prepare_submit, "Have Slurm work on a run until it is done",
          "  pqrsa submit /scratch/me/run --config cluster.toml --dry-run\n"
          "  pqrsa submit /scratch/me/run --config cluster.toml\n"
          "  pqrsa submit decrypt --key key.sec --in a.enc --out a --run /scratch/me/d --config cluster.toml "
          "--after /scratch/me/e\n"
          "  pqrsa submit check /scratch/me/run --full --config cluster.toml")
      .needs("RUN", kRunType,
             "A run of any kind, or a new one for a key; or any job's command, with its arguments")
      .fingerprint()
      .settings([](const Option&) { return true; });

  command("stop", stop_command, "End all of a run's jobs cleanly, queued ones too", "  pqrsa stop run")
      .run()
      .only_settings({"durable"});

  Command doctor =
      command("doctor", doctor_command, "Look for the usual mistakes, inside an allocation",
              "  srun --nodes=2 --cpus-per-task=8 --mpi=pmix pqrsa doctor /scratch/me --config cluster.toml");
  doctor.value("DIR", kFolderType, "The run, or the directory that it will be in [.]");
  doctor.json().only_settings({"threads", "memory", "kernel", "durable", "seed_file", "visibility_delay",
                               "local", "hang_time", "bandwidth", "node_bandwidth", "quota"});
}

void add_security_commands(const Commands& command) {
  Command estimate = command(
      "estimate", estimate_command, "Say what it costs to factor a key",
      "  pqrsa estimate --key-size 1TiB --prime-bits 4096\n  pqrsa estimate --key run/key.pub --json\n"
      "  pqrsa estimate --security 100");
  estimate.value("--key", kFileType, "Take the key's size from this file");
  estimate.value("--security", {"BITS"}, "Find the smallest key that costs every attack 2^BITS")
      .from_one_to(kMostSecurityBits);
  estimate.json().only_settings({"key_size", "primes", "prime_bits", "modulus_bits", "powers"});

  Command audit = command("audit", prepare_audit, "Look for small factors in a key of your own",
                          "  pqrsa audit --key run/key.pub\n  pqrsa audit --modulus n.txt --format decimal\n"
                          "  srun --mpi=pmix pqrsa audit --modulus n.bin --factor-bits 100 --run scratch/a");
  audit.value("--key", kFileType, "key.pub");
  audit.value("--modulus", kFileType, "Or a number").number_format();
  audit.value("--factor-bits", {"N"}, "The size of factor to rule out [what takes about a minute]")
      .from_one_to(kMostFactorBits);
  audit.toggle("--stop-at-first", "End once a factor is found").json().resumable();
  audit.hiding({"--scratch", "--exchange", "--local", "--seed-file", "--force"});
}

void add_making_commands(const Commands& command) {
  const auto every = [](const Option&) { return true; };
  command("keygen", prepare_keygen, "Make a key, or continue making it",
          "  pqrsa keygen run --key-size 64KiB --seed-file my.seed\n"
          "  pqrsa keygen run --primes 2048 --prime-bits 512 --max-time 1h\n"
          "  pqrsa keygen run --modulus-bits 3072 --exponent 65537\n"
          "  mpirun -n 3 --bind-to none pqrsa keygen rehearsal --key-size 256MiB --dummy")
      .run()
      .settings(every);
  command("resume", prepare_resume, "Continue or join any run",
          "  pqrsa resume run\n  srun --mpi=pmix pqrsa resume run --threads 16")
      .run()
      .toggle("--adopt", "Vouch for a run of the first release, which is not authenticated")
      .fingerprint()
      .settings(every)
      .hiding({"--key-size", "--primes", "--prime-bits", "--dummy", "--modulus-bits"});
  command("restore", prepare_restore, "Make key.pub, or any run, again from what was kept",
          "  pqrsa restore ~/key1 /scratch/me/key1\n  srun --mpi=pmix pqrsa restore backup run --seed-file "
          "my.seed")
      .needs("DIR", kFolderType, "A durable directory, or any folder with key.sec")
      .needs("RUN", kRunType, "Where the run is to be, which may be a new place")
      .fingerprint()
      .settings([](const Option& option) {
        return (option.scope == Scope::kJob || option.scope == Scope::kRun) && option.name != "durable";
      });
  command("check", prepare_check, "Verify a run's shards and key",
          "  pqrsa check run\n  srun --mpi=pmix pqrsa check run --full")
      .run()
      .fingerprint()
      .toggle("--full", "Also test every prime again, with FLINT")
      .job_settings()
      .hiding({"--scratch", "--exchange", "--local", "--force"});

  command("repair", prepare_check, "Find missing or damaged shards, and compute only those again",
          "  pqrsa repair run\n  srun --mpi=pmix pqrsa repair run --full")
      .run()
      .fingerprint()
      .toggle("--full", "Also test every prime again, with FLINT")
      .job_settings()
      .hiding({"--force"});
}

void add_watching_commands(const Commands& command) {
  command("status", status_command, "Say where a run stands",
          "  pqrsa status run\n  pqrsa status run --json\n  pqrsa status key sealing opening")
      .runs("The run directory. Several get the total of their core-hours")
      .json()
      .only_settings({"durable"});

  Command report = command("report", report_command, "Print a run's timings, or several side by side",
                           "  pqrsa report run\n  pqrsa report run --format csv --table hosts\n"
                           "  pqrsa report one-node four-nodes --format latex > tables.tex\n"
                           "  pqrsa report encrypt-* decrypt-* --table sizes");
  report.runs("The run directory. Later ones are compared with the first, and repeats give a median");
  report.value("--format", {}, "How to print it [text]").one_of({"text", "csv", "json", "latex"});
  report.value("--table", {}, "Only this table [all; for CSV, levels of one run or time of several]")
      .one_of(report_tables());
  report.only_settings({"durable"});
}

void add_file_commands(const Commands& command) {
  command("info", info_command, "Say what a key, ciphertext or signature file is",
          "  pqrsa info key.pub --verify\n  pqrsa info letter.enc --verify --json")
      .needs("FILE", kFileType, "The file")
      .toggle("--verify",
              "Check every block of a key, and name those that are damaged; for key.sec, its seed too. "
              "For any other, compute the digest")
      .value("--digest", {"HEX"}, "Check any file against the digest that its command printed")
      .fingerprint()
      .json()
      .only_settings({"seed_file", "threads"});

  Command exporting = command("export", export_command,
                              "Write a key's numbers as raw little-endian bytes, or in another format",
                              "  pqrsa export --key run/key.pub --format modulus --out n.bin\n"
                              "  pqrsa export --key run/key.sec --format primes --out primes.bin\n"
                              "  pqrsa export --key run/key.sec --format pem --out key.pem");
  exporting.needs("--key", kFileType, "key.pub for the public part, key.sec for the secret one")
      .out("The file to write; - is stdout");
  exporting.needs("--format", {}, "What to write")
      .one_of({"modulus", "primes", "decimal", "hex", "nist", "pem", "compressed"});
  exporting.value("--pkcs", {}, "With --format pem: PKCS #1 or #8 [8]").one_of({"1", "8"});
  exporting.exponent().only_settings({"seed_file", "force", "threads", "memory"});

  Command importing = command(
      "import", import_command, "Make key files from a key in another format",
      "  pqrsa import --format nist --in sk.bin --out key --seed-file my.seed\n"
      "  pqrsa import --format pem --in key.pem --out key\n"
      "  pqrsa import --format compressed --in key.bin --out key --modulus-bits 3072 --exponent 65537");
  importing.needs("--format", {}, "What the file is").one_of({"nist", "pem", "der", "compressed"});
  importing.needs("--in", kFileType, "A public or a secret key")
      .needs("--out", kFolderType, "Gets key.pub, and key.sec for a secret key");
  importing.only_settings({"seed_file", "force", "threads", "memory", "key_size", "primes", "prime_bits",
                           "usage", "modulus_bits", "exponent", "exponents", "powers", "rebalanced",
                           "crt_bits", "sampler"});
}

void add_number_commands(const Commands& command) {
  Command primes = command(
      "primes", prepare_primes, "List safe, strong or DSA primes, in decimal",
      "  pqrsa primes --kind safe --prime-bits 1024\n"
      "  srun --mpi=pmix pqrsa primes --kind dsa --prime-bits 3072 --primes 1000 --out list --run scratch/p");
  primes.value("--kind", {}, "Of prime [plain]").one_of({"plain", "safe", "strong", "dsa"});
  primes.value("--factor-bits", {"N"}, "The length of the prime factors that are listed with each [256]");
  primes.value("--out", kOutputType, "Gets one line for each [stdout]");
  primes.value("--run", kFolderType, "Keep the work here, so that it can be resumed [a temporary directory]");
  primes
      .settings([](const Option& option) {
        return option.scope == Scope::kKey
                   ? option.name == "primes" || option.name == "prime_bits" || option.name == "sampler"
                   : option.name != "stored_level";
      })
      .hiding({"--scratch", "--exchange", "--local"});

  command(
      "multiply", prepare_multiply, "Multiply the numbers in two files",
      "  pqrsa multiply a.bin b.bin --out c.bin\n  pqrsa multiply a.txt b.txt --out c.txt --format decimal\n"
      "  srun --mpi=pmix pqrsa multiply a.bin b.bin --out c.bin --run scratch/c --memory 4GiB")
      .needs("A", kFileType, "One operand")
      .needs("B", kFileType, "The other")
      .out("The product, without zero bytes on top")
      .number_format()
      .resumable()
      .hiding({"--seed-file"});

  Command bench = command("bench", bench_command, "Time this machine beside the paper's method on GMP",
                          "  pqrsa bench\n  pqrsa bench primes --kernel avx2 --seconds 60\n  srun "
                          "--cpus-per-task=64 pqrsa bench rates --json > standard.json");
  bench.value("SUITE", {}, "Only this benchmark [the common ones]").one_of(bench_suites());
  bench.seconds("About how long each measurement takes [5]");
  bench.value("--size", {"SIZE"}, "Time only operands of this size, from 1KiB to 4GiB");
  bench.value("--key", kFileType, "For the suite paper: key.pub times encryption, key.sec decryption");
  bench.value("--fft-small", {"LIBRARY", PathKind::kFile},
              "For the suite peers: a shared FLINT 3 that was built with AVX2");
  bench.value("--crypto-mb", {"LIBRARY", PathKind::kFile}, "For the suite peers: Intel's libcrypto_mb.so");
  bench.json().only_settings({"kernel", "prime_bits", "memory", "threads", "local", "seed_file", "primes",
                              "bandwidth", "node_bandwidth", "quota"});
}

void add_hidden_commands(const Commands& command) {
  const auto with_moment = [](Command& tend) {
    tend.needs("MOMENT", {}, "Before the ranks, or after").one_of({"begin", "end"});
    tend.value("--status", {"N"}, "The ranks' exit status");
    tend.toggle("--warned", "The job got SIGUSR1").toggle("--cancelled", "The job got SIGTERM");
  };
  with_moment(command("tend", tend_command, "What a submitted job's script calls",
                      "  pqrsa tend durable/slurm standard.0 begin")
                  .needs("FOLDER", {}, "The campaign's")
                  .needs("PLACE", {}, "The job's"));
  with_moment(command("tend-template", tend_template_command, "What keygen.sbatch and bigmem.sbatch call",
                      "  pqrsa tend-template --run=run --templates=slurm --argument=run keygen begin")
                  .needs("--run", kFolderType, "The run")
                  .needs("--templates", kFolderType, "Where they are installed")
                  .needs_each("--argument", {"WORD"}, "Each of the template's")
                  .needs("ROLE", {}, "keygen or bigmem"));
  command("generate", generate_command, "What `make install` calls", "  pqrsa generate man")
      .needs("WHAT", {}, "To print")
      .one_of({"man", "bash", "zsh", "modulefile"})
      .value("--prefix", {"PATH"}, "Where pqrsa is installed")
      .value("--programs", {"PATH"}, "Another folder for PATH");
}

}  // namespace

void add_commands(const Commands& command) {
  add_making_commands(command.under("Make a key"));
  add_cluster_commands(command.under("Work on a cluster"));
  add_watching_commands(command.under("Follow and time a run"));
  add_key_commands(command.under("Use a key"));
  add_file_commands(command.under("Inspect and convert keys"));
  add_security_commands(command.under("Judge a key's security"));
  add_number_commands(command.under("Numbers and benchmarks"));
  add_hidden_commands(command);
}

}  // namespace pqrsa
