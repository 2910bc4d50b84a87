#include "engine/integers/double_check.h"

#include "math/kernels/kernel.h"

namespace pqrsa {

void leave_mark(const Store& store, const std::string& mark) {
  make_folders(store.path(mark).parent_path());
  publish_text(store.path(mark), "", Access::kUmask);
}

void DoubleCheck::watch(const Store& store, const std::string& mark, const std::function<void()>& compute) {
  if (mark.empty() || !store.has(mark)) return compute();
  const std::unique_ptr<const Kernel, void (*)(const Kernel*)> usual(
      &active_kernel(), [](const Kernel* kernel) { use_kernel(*kernel); });
  for (const Kernel* kernel : {&find_kernel("portable"), usual.get()}) {
    use_kernel(*kernel);
    seen_.emplace();
    compute();
  }
}

ConstLimbs DoubleCheck::see(ConstLimbs limbs, u64 place) {
  if (!seen_) return limbs;
  const Digest own = Sha256().add_word(place).add(bytes_of(limbs)).finish();
  const std::lock_guard lock(mutex_);
  std::ranges::transform(*seen_, own, seen_->begin(), std::bit_xor());
  return limbs;
}

bool DoubleCheck::may_publish(const std::string& name) {
  if (!seen_) return true;
  const Digest digest = *seen_;
  const std::optional<Digest> first = std::exchange(first_, digest);
  if (first && digest != *first) throw WrongResult(name + " came out two ways");
  return first.has_value();
}

}  // namespace pqrsa
