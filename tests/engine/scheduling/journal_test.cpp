// What jobs write down is read by scripts and by later releases, so its spelling is fixed.
#include "engine/scheduling/journal.h"

#include <gtest/gtest.h>

#include "engine/scheduling/job_status.h"
#include "tests/support/folder.h"

namespace pqrsa {
namespace {

TEST(Journal, LinesThatAreNoRecordsArePassedOver) {
  const TestFolder folder;
  Journal journal(folder.path(), "job");
  journal.record(WorkerRecord{3, {.host = "n1"}});
  const std::string junk = "7\n{}\n{\"type\":\"later\"}\n{\"type\":\"task\",\"at\":\"x\"}\n{\"type\":\"ta\n";
  File::open_for_append(folder.path() / "timings/job.jsonl").write(bytes_of(junk));
  journal.record(TaskRecord{.task = "t", .tiles = 2});

  std::vector<TimingRecord> records;
  read_timings(folder.path(),
               [&](const std::string&, const TimingRecord& record) { records.push_back(record); });
  ASSERT_EQ(records.size(), 2U);
  EXPECT_EQ(std::get<WorkerRecord>(records[0]).worker.host, "n1");
  EXPECT_EQ(std::get<TaskRecord>(records[1]).tiles, 2U);
  EXPECT_FALSE(std::get<TaskRecord>(records[1]).products);
}

TEST(JobStatus, WhatTheRunNeedsNextIsAWord) {
  for (const auto& [next, word] : std::map<Next, std::string>{{Next::kWork, "work"},
                                                              {Next::kBigNode, "big-node"},
                                                              {Next::kStopped, "stopped"},
                                                              {Next::kDone, "done"}}) {
    const std::string field = R"("next":")" + word + '"';
    EXPECT_NE(Document(JobStatus{.next = next}).text().find(field), std::string::npos);
    EXPECT_EQ(Document::read<JobStatus>("{" + field + "}").value().next, next);
  }
}

}  // namespace
}  // namespace pqrsa
