#pragma once

#include <set>

#include "store/shelf.h"

namespace pqrsa {

struct MemoryShelf : Shelf {
  std::set<std::string> names;
  std::map<std::string, std::string> notes;
  u64 most = 0;

  void add(const std::string& name) {
    names.insert(name);
    most = std::max<u64>(most, names.size());
  }
  bool has(const std::string& name) const override {
    const auto below = names.lower_bound(name + "/");
    return names.contains(name) || (below != names.end() && below->starts_with(name + "/"));
  }
  void remove(const std::string& name) override {
    names.erase(name);
    for (const std::string& folder : {name, parts_of(name)})
      names.erase(names.lower_bound(folder + "/"), names.lower_bound(folder + "0"));
  }
  void set_aside(const std::string& name) override { names.erase(name); }

  std::map<std::string, u64> work_files() const override { return {}; }
  std::string note(const std::string& name) const override {
    return notes.contains(name) ? notes.at(name) : "";
  }
  void set_note(const std::string& name, const std::string& text) override { notes[name] = text; }
};

}  // namespace pqrsa
